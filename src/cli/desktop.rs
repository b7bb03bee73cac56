//! The desktop host: the app in a window, and the lab on its own threads.

use std::{
    cell::RefCell,
    path::PathBuf,
    rc::Rc,
    sync::mpsc::{self, Receiver, Sender},
};

use anyhow::{Result, anyhow};
use futures_channel::mpsc::{UnboundedSender, unbounded};

use super::arguments::Setup;
use crate::{
    export::write_atomically,
    lab::{Command, Event, Library, Request, serve},
    ui::{App, Client, Host, SCENES},
};

struct DesktopHost {
    requests: UnboundedSender<Request>,
    chosen_files: Sender<PathBuf>,
}

impl Host for DesktopHost {
    fn send(&self, request: Request) {
        // If the lab is gone, it has already said why.
        _ = self.requests.unbounded_send(request);
    }

    fn save(&self, name: &str, bytes: &[u8]) -> Result<()> {
        rfd::FileDialog::new().set_file_name(name).save_file().map_or(Ok(()), |path| write_atomically(&path, bytes))
    }

    fn choose_file(&self) {
        if let Some(path) = rfd::FileDialog::new().add_filter("normscope", &["toml", "npz", "safetensors"]).pick_file()
        {
            _ = self.chosen_files.send(path);
        }
    }
}

struct Window {
    app: App,
    client: Rc<RefCell<Client>>,
    events: Receiver<Vec<Event>>,
    chosen_files: Receiver<PathBuf>,
}

impl eframe::App for Window {
    fn logic(&mut self, context: &egui::Context, _: &mut eframe::Frame) {
        let client = &mut self.client.borrow_mut();
        self.events.try_iter().for_each(|events| _ = client.receive(events));
        let dropped: Vec<PathBuf> =
            context.input(|input| input.raw.dropped_files.iter().map(|file| file.path().to_owned()).collect());
        for path in dropped.into_iter().chain(self.chosen_files.try_iter()) {
            let outcome = client.open_file(&path.to_string_lossy(), None);
            client.report(outcome);
        }
    }

    fn ui(&mut self, ui: &mut egui::Ui, _: &mut eframe::Frame) {
        self.app.show(ui);
    }
}

pub fn open(setup: &Setup) -> Result<()> {
    let (requests, inbox) = unbounded();
    let ((outbox, events), (file_sender, chosen_files)) = (mpsc::channel(), mpsc::channel());
    let mut client = Client::new(Box::new(DesktopHost { requests, chosen_files: file_sender }));
    _ = if setup.is_empty() { client.open_scene(&SCENES[0])? } else { client.open(setup.experiment()?, String::new()) };
    client.send(Command::Play);

    let (pool, backend) = (setup.thread_pool()?, setup.backend);
    let create = |creation: &eframe::CreationContext<'_>| {
        let context = creation.egui_ctx.clone();
        let emit = move |events: Vec<Event>| {
            let delay = Client::repaint_delay(&events);
            _ = outbox.send(events);
            context.request_repaint_after(delay);
        };
        std::thread::spawn(move || {
            pool.install(|| pollster::block_on(serve(backend, Library::from_disk(), inbox, emit, async || ())))
        });
        let client = Rc::new(RefCell::new(client));
        Ok(Box::new(Window { app: App::new(&creation.egui_ctx, client.clone()), client, events, chosen_files })
            as Box<dyn eframe::App>)
    };
    let viewport = egui::ViewportBuilder::default()
        .with_inner_size([1366.0, 768.0])
        .with_min_inner_size([360.0, 480.0])
        .with_drag_and_drop(true);
    eframe::run_native("normscope", eframe::NativeOptions { viewport, ..Default::default() }, Box::new(create))
        .map_err(|error| anyhow!("cannot open a window ({error}); `normscope run` needs no display"))
}
