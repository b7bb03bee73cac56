//! The browser host. One module serves twice: as the app behind `<norm-scope>`, and as the lab in its worker.

mod canvas;
mod element;
mod files;
mod page;
mod panics;
mod worker;
