use webhook_core::ConfigError;
use webhook_core::store::StoreError;

/// Why a worker, dispatcher or housekeeper could not run. Once running, each outlasts a store's
/// outages.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// A setting cannot work.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// The store is not set up, or it failed during a run that stops when idle, or while a
    /// follow-up was left.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The HTTP server that ran beside it has failed.
    #[error("the server has failed: {0}")]
    Server(std::io::Error),
}

impl RunError {
    /// A run is often spawned and never awaited, and would then end unnoticed.
    pub(crate) fn log(&self, runner: &str) {
        tracing::error!(error = %self, "the {runner} cannot start");
    }
}
