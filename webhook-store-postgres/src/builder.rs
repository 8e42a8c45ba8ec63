use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use sqlx::postgres::PgConnectOptions;
use webhook_core::store::{Activity, Signal, StoreError};

use crate::address::Address;
use crate::connector::Connector;
use crate::error::misconfigured;
use crate::inbox::Floors;
use crate::listener::Listener;
use crate::migrate;
use crate::pool::{Pool, Terms};
use crate::schema::Schema;
use crate::stock::Stock;
use crate::store::{PostgresStore, Shared};
use crate::transaction::Successors;

/// Accepts, leases, renewals and settlements come in batches, so each needs about one.
const INBOX_CONNECTIONS: usize = 6;
/// The fourth is the listener's.
const OUTBOX_CONNECTIONS: usize = 4;
/// One for each kind of work, and a second for the inbox, so that a slow lease holds up no accept.
const FEWEST_CONNECTIONS: [usize; 4] = [2, 1, 1, 1];

/// The settings of a [`PostgresStore`].
#[derive(Debug, Clone)]
#[must_use]
pub struct PostgresStoreBuilder {
    schema: String,
    max_connections: usize,
    max_transactions: usize,
    total_connections: usize,
    legacy_pooler: bool,
    timeout: Duration,
    connect_timeout: Duration,
}

impl Default for PostgresStoreBuilder {
    fn default() -> Self {
        Self {
            schema: "webhook_kit".into(),
            max_connections: 10,
            max_transactions: 10,
            total_connections: usize::MAX,
            legacy_pooler: false,
            timeout: Duration::from_secs(10),
            connect_timeout: Duration::from_secs(5),
        }
    }
}

impl PostgresStoreBuilder {
    /// The schema of the store's tables: up to 63 lower-case letters, digits or `_`.
    /// `webhook_kit` by default.
    pub fn schema(self, name: impl Into<String>) -> Self {
        Self { schema: name.into(), ..self }
    }

    /// The most connections for claims, publishing, lists and pruning. 10 by default. The
    /// inbox's writes have up to six more of their own, and dispatchers four.
    pub fn max_connections(self, count: usize) -> Self {
        Self { max_connections: count, ..self }
    }

    /// How many handlers' transactions can be open at once, each on a connection of its own.
    /// 10 by default.
    pub fn max_transactions(self, count: usize) -> Self {
        Self { max_transactions: count, ..self }
    }

    /// The most connections that the store opens, for all purposes together. It is at least 5. Each
    /// kind of work keeps a share, which lowers the other limits if need be. By default those decide,
    /// and come to 30.
    pub fn total_connections(self, count: usize) -> Self {
        Self { total_connections: count, ..self }
    }

    /// Forces the slower mode for a pooler that does not track prepared statements: none is cached,
    /// and each runs in a transaction. The store chooses that mode by itself behind such a pooler,
    /// so this is for when only the connections that you pass to it go through one.
    /// `pgbouncer=true` or `statement-cache-capacity=0` in the URL forces it as well.
    pub fn legacy_pooler(self, is_on: bool) -> Self {
        Self { legacy_pooler: is_on, ..self }
    }

    /// How long a call may take, its wait for a connection included. 10 s by default. It does not
    /// limit a handler's own work or a migration.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// How long making a connection may take. 5 s by default.
    pub fn connect_timeout(self, timeout: Duration) -> Self {
        Self { connect_timeout: timeout, ..self }
    }

    /// The SQL that [`PostgresStore::migrate`] runs, for a migration tool of your own. It is one
    /// statement, which skips what is already applied. Unlike `migrate`, it can hold up writers.
    /// It fails if the schema's name is not valid.
    pub fn migration_sql(&self) -> Result<String, StoreError> {
        Ok(migrate::script(&Schema::new(&self.schema)?))
    }

    /// Connects to a URL such as `postgres://user:password@host/database?sslmode=verify-full`.
    /// It makes one connection now, and the others when they are needed. Of several hosts, it uses
    /// the first that can write.
    ///
    /// TLS follows libpq's parameters, `PG*` variables and files in `~/.postgresql`. A parameter
    /// that is unknown, or asks for a protection that the store cannot give, is refused by name.
    ///
    /// Without the feature `tls-aws-lc-rs` or `tls`, a URL that asks for TLS is refused, and a
    /// server on another host needs `sslmode=disable`.
    pub async fn connect(self, url: impl AsRef<str>) -> Result<PostgresStore, StoreError> {
        self.connect_to(Address::parse(url.as_ref())?).await
    }

    /// Connects as the application does: `connect_with(&pool.connect_options())`. The store still
    /// keeps connections of its own, and checks certificates as it does for a URL.
    pub async fn connect_with(
        self,
        options: &PgConnectOptions,
    ) -> Result<PostgresStore, StoreError> {
        self.connect_to(Address::of_options(options)?).await
    }

    async fn connect_to(self, address: Address) -> Result<PostgresStore, StoreError> {
        let schema = Schema::new(&self.schema)?;
        self.require_above_zero()?;
        let [inbox, outbox, general, handlers] = self.shares()?;
        let (connector, first) =
            Connector::start(address, self.legacy_pooler, self.connect_timeout).await?;
        let terms = Terms {
            timeout: self.timeout,
            legacy_pooler: connector.legacy_pooler,
            needs_rehearsal: Arc::new(AtomicBool::new(true)),
        };
        let (stock, handlers_stock) = Stock::pair(&connector);
        let outbox_signal = Signal::default();
        let listener = (outbox == OUTBOX_CONNECTIONS && first.session.is_some())
            .then(|| Listener::new(&connector, [&stock, &handlers_stock], &schema, &outbox_signal));
        stock.add(first);
        let shared = Shared {
            schema,
            inbox: Pool::new(&stock, inbox, &terms),
            outbox: Pool::new(&stock, outbox - usize::from(listener.is_some()), &terms),
            general: Pool::new(&stock, general, &terms),
            handlers: Pool::new(&handlers_stock, handlers, &terms),
            successors: Successors::default(),
            max_transactions: handlers,
            needs_rehearsal: terms.needs_rehearsal,
            inbox_signal: Signal::default(),
            outbox_signal,
            listener,
            floors: Floors::default(),
            activity: Activity::default(),
            connector,
        };
        Ok(PostgresStore { shared: Arc::new(shared) })
    }

    /// The connections of the inbox, the outbox, other calls and handlers. Those that are left after
    /// the fewest are dealt out in turn.
    fn shares(&self) -> Result<[usize; 4], StoreError> {
        let wanted =
            [INBOX_CONNECTIONS, OUTBOX_CONNECTIONS, self.max_connections, self.max_transactions];
        if wanted.into_iter().fold(0, usize::saturating_add) <= self.total_connections {
            return Ok(wanted);
        }
        let mut shares = FEWEST_CONNECTIONS;
        let spare = self.total_connections.checked_sub(shares.iter().sum());
        let mut spare =
            spare.ok_or_else(|| misconfigured("`total_connections` must be at least 5"))?;
        // Postgres itself allows no more than this.
        spare = spare.min(1 << 18);
        while spare > 0 && shares != wanted {
            for kind in [2, 3, 0, 1] {
                if spare > 0 && shares[kind] < wanted[kind] {
                    (shares[kind], spare) = (shares[kind] + 1, spare - 1);
                }
            }
        }
        Ok(shares)
    }

    fn require_above_zero(&self) -> Result<(), StoreError> {
        let settings = [
            ("max_connections", self.max_connections == 0),
            ("max_transactions", self.max_transactions == 0),
            ("timeout", self.timeout.is_zero()),
            ("connect_timeout", self.connect_timeout.is_zero()),
        ];
        match settings.into_iter().find(|&(_, is_zero)| is_zero) {
            Some((name, _)) => Err(misconfigured(format!("`{name}` must be above zero"))),
            None => Ok(()),
        }
    }
}
