//! The two kinds of connection that sqlx makes.

use sqlx::postgres::{PgConnectOptions, PgListener, PgPoolOptions};
use sqlx::{ConnectOptions, PgConnection};

pub(crate) trait Driver: Sized + Send {
    fn open(options: PgConnectOptions) -> impl Future<Output = sqlx::Result<Self>> + Send;
}

impl Driver for PgConnection {
    async fn open(options: PgConnectOptions) -> sqlx::Result<Self> {
        options.connect().await
    }
}

/// It must be dropped once its connection is lost, since a tunnel carries only one.
impl Driver for PgListener {
    async fn open(options: PgConnectOptions) -> sqlx::Result<Self> {
        let pool = PgPoolOptions::new().max_connections(1).max_lifetime(None).idle_timeout(None);
        let mut listener = Self::connect_with(&pool.connect_lazy_with(options)).await?;
        listener.eager_reconnect(false);
        Ok(listener)
    }
}
