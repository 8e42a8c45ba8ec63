use std::future::pending;
use std::io;

/// Completes at SIGINT or SIGTERM, or on Windows at Ctrl-C or shutdown. From this call on, neither
/// ends the process by itself. Call it inside a tokio runtime.
pub fn shutdown_signal() -> impl Future<Output = ()> + Send + use<> {
    let signals = listen();
    async {
        match signals {
            Ok((mut interrupt, mut terminate)) => tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            },
            Err(error) => {
                tracing::error!(%error, "cannot listen for signals, so no shutdown will be clean");
                pending().await
            }
        }
    }
}

#[cfg(unix)]
fn listen() -> io::Result<(tokio::signal::unix::Signal, tokio::signal::unix::Signal)> {
    use tokio::signal::unix::{SignalKind, signal};
    Ok((signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?))
}

#[cfg(windows)]
fn listen() -> io::Result<(tokio::signal::windows::CtrlC, tokio::signal::windows::CtrlShutdown)> {
    use tokio::signal::windows::{ctrl_c, ctrl_shutdown};
    Ok((ctrl_c()?, ctrl_shutdown()?))
}
