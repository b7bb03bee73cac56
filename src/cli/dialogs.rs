//! The system's file dialogs.

use std::{
    path::PathBuf,
    sync::atomic::{AtomicBool, Ordering},
};

use anyhow::{Result, ensure};

/// rfd answers a dialog that could not open as it does one that was cancelled. Only its log tells them apart.
struct Failures(AtomicBool);

static FAILURES: Failures = Failures(AtomicBool::new(false));

impl log::Log for Failures {
    fn enabled(&self, about: &log::Metadata<'_>) -> bool {
        // This module logs an error only once the portal and then zenity have both failed.
        about.target() == "rfd::backend::xdg_desktop_portal"
    }

    fn log(&self, record: &log::Record<'_>) {
        self.0.fetch_or(self.enabled(record.metadata()), Ordering::Relaxed);
    }

    fn flush(&self) {}
}

fn opened<T>(ask: impl FnOnce(rfd::FileDialog) -> Option<T>) -> Result<Option<T>> {
    if log::set_logger(&FAILURES).is_ok() {
        log::set_max_level(log::LevelFilter::Error);
    }
    let answer = ask(rfd::FileDialog::new());
    ensure!(
        !FAILURES.0.swap(false, Ordering::Relaxed),
        "no file dialog could be opened; install xdg-desktop-portal or zenity. Files can also be dropped on this window"
    );
    Ok(answer)
}

/// Empty if the user cancels.
pub fn choose(folder: bool) -> Result<Vec<PathBuf>> {
    opened(|dialog| if folder { dialog.pick_folder().map(|path| vec![path]) } else { dialog.pick_files() })
        .map(Option::unwrap_or_default)
}

pub fn save_as(name: &str) -> Result<Option<PathBuf>> {
    opened(|dialog| dialog.set_file_name(name).save_file())
}
