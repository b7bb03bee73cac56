#[cfg(not(target_arch = "wasm32"))]
fn main() -> std::process::ExitCode {
    normscope::cli::main()
}

/// In a browser the library is the whole app.
#[cfg(target_arch = "wasm32")]
fn main() {}
