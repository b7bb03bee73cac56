//! The process's dealings with its system: signals, and the environment that drivers read.

use std::sync::{Arc, atomic::AtomicBool};

use anyhow::Result;
use signal_hook::{
    consts::{SIGINT, SIGTERM},
    flag,
};

/// What a shell reports for a program ended by Ctrl-C.
pub const INTERRUPTED_CODE: u8 = 130;

/// A flag that Ctrl-C, SIGTERM or a closed terminal raises. Only a second Ctrl-C does not wait for the work to be saved.
pub fn stop_flag() -> Result<Arc<AtomicBool>> {
    let [stop, pressed] = [(); 2].map(|()| Arc::new(AtomicBool::new(false)));
    flag::register_conditional_shutdown(SIGINT, INTERRUPTED_CODE.into(), pressed.clone())?;
    for (signal, flag) in [(SIGINT, &pressed), (SIGINT, &stop), (SIGTERM, &stop)] {
        flag::register(signal, flag.clone())?;
    }
    #[cfg(unix)]
    if !is_under_nohup() {
        flag::register(libc::SIGHUP, stop.clone())?;
    }
    Ok(stop)
}

#[cfg(unix)]
#[expect(unsafe_code)]
fn is_under_nohup() -> bool {
    // SAFETY: ignoring a signal runs no code. It stays ignored, or gets its handler next.
    unsafe { libc::signal(libc::SIGHUP, libc::SIG_IGN) == libc::SIG_IGN }
}

/// Mesa's layer that picks the display's GPU prints errors where there is no login session. We pick a GPU ourselves.
/// Call it before any thread starts.
#[expect(unsafe_code)]
pub fn quieten_drivers() {
    let has_session =
        std::env::var_os("XDG_RUNTIME_DIR").is_some_and(|folder| std::path::Path::new(&folder).is_absolute());
    if !has_session && std::env::var_os("MESA_VK_DEVICE_SELECT").is_none() {
        // SAFETY: there is only this thread.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") }
    }
}
