//! A static file server for `dist/`, on the loopback address only.

use std::{
    fs::File,
    path::{Component, Path},
};

use anyhow::{Result, anyhow};
use tiny_http::{Header, Request, Response, Server};

pub fn serve(dist: &Path, port: Option<u16>) -> Result<()> {
    let listen = |port| Server::http(("127.0.0.1", port));
    let server = port
        .map_or_else(|| listen(8080).or_else(|_| listen(0)), listen)
        .map_err(|error| anyhow!("cannot listen: {error}"))?;
    println!("normscope is at http://{}/ (Ctrl-C stops it)", server.server_addr());
    for request in server.incoming_requests() {
        let dist = dist.to_owned();
        // A browser that goes away mid-download is no reason to stop.
        std::thread::spawn(move || _ = answer(request, &dist));
    }
    Ok(())
}

fn answer(request: Request, dist: &Path) -> std::io::Result<()> {
    let name = request.url().split('?').next().unwrap_or_default().trim_start_matches('/');
    let name = Path::new(if name.is_empty() { "index.html" } else { name });
    let is_inside = name.components().all(|part| matches!(part, Component::Normal(_))) && dist.join(name).is_file();
    if !is_inside {
        return request.respond(Response::empty(404));
    }
    let kind = mime_guess::from_path(name).first_or_octet_stream();
    let header = Header::from_bytes("content-type", kind.as_ref()).expect("a media type is a valid header");
    let file = File::open(dist.join(name))?;
    request.respond(Response::from_file(file).with_header(header))
}
