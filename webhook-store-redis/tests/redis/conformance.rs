use std::sync::LazyLock;
use std::time::Duration;

use async_trait::async_trait;
use redis::{Client, Commands, Connection, ScanOptions, TlsCertificates};
use webhook_store_redis::{RedisStore, RedisStoreBuilder};
use webhook_testkit::conformance::Fixture;
use webhook_testkit::servers::{Redis, RedisCluster};

use crate::{patient, root_certificate};

webhook_testkit::conformance!(
    on_one_server,
    single,
    [dedup, inbox, history, retention, statistics],
    without = outbox
);
webhook_testkit::conformance!(over_tls, tls, [dedup]);
webhook_testkit::conformance!(
    on_a_cluster,
    cluster,
    [dedup, inbox, history, retention, statistics],
    without = outbox_and_ordering
);
webhook_testkit::conformance!(on_a_cluster_over_tls, tls_cluster, [dedup]);

async fn single() -> Keys {
    let url = Redis::shared_url();
    Keys::new(patient(), &url, vec![Client::open(&*url).unwrap()]).await
}

async fn tls() -> Keys {
    static SERVER: LazyLock<[Redis; 1]> = LazyLock::new(|| [Redis::builder().tls().start()]);
    Keys::on(SERVER[0].url(), &*SERVER).await
}

async fn cluster() -> Keys {
    static CLUSTER: LazyLock<RedisCluster> = LazyLock::new(RedisCluster::start);
    Keys::on(CLUSTER.url(), CLUSTER.nodes()).await
}

async fn tls_cluster() -> Keys {
    static CLUSTER: LazyLock<RedisCluster> =
        LazyLock::new(|| Redis::builder().tls().setting("requirepass", "sesame").start_cluster());
    Keys::on(CLUSTER.url(), CLUSTER.nodes()).await
}

/// The keys under one case's own prefix.
struct Keys {
    store: RedisStore,
    prefix: String,
    nodes: Vec<Client>,
}

impl Keys {
    async fn new(builder: RedisStoreBuilder, url: &str, nodes: Vec<Client>) -> Self {
        let prefix = format!("webhook-test:{}:", uuid::Uuid::new_v4());
        let builder = builder.key_prefix(&prefix).dangerously_allow_losing_keys(true);
        Self { store: builder.connect(url).await.unwrap(), prefix, nodes }
    }

    async fn on(url: &str, nodes: &[Redis]) -> Self {
        if nodes[0].root_certificate().is_none() {
            let clients = nodes.iter().map(|node| Client::open(node.url()).unwrap());
            return Self::new(patient(), url, clients.collect()).await;
        }
        let pem = root_certificate(&nodes[0]);
        let trust = TlsCertificates { client_tls: None, root_cert: Some(pem.clone()) };
        let clients = nodes.iter().map(|n| Client::build_with_tls(n.url(), trust.clone()).unwrap());
        Self::new(patient().only_root_certificates(pem), url, clients.collect()).await
    }

    fn for_each(&self, pattern: &str, action: impl Fn(&mut Connection, &str)) {
        for node in &self.nodes {
            let mut connection = node.get_connection().unwrap();
            let options = ScanOptions::default()
                .with_pattern(format!("{}{pattern}", self.prefix))
                .with_count(5_000);
            let found = connection.scan_options(options).unwrap();
            // A scan may give a key twice.
            let names: std::collections::HashSet<String> = found.map(Result::unwrap).collect();
            names.iter().for_each(|name| action(&mut connection, name));
        }
    }
}

#[async_trait]
impl Fixture for Keys {
    type Store = RedisStore;

    fn store(&self) -> &RedisStore {
        &self.store
    }

    async fn advance(&self, by: Duration) {
        self.store.shift_clock(by);
        // Claims have no clock but their TTLs.
        self.for_each("[0-9a-f]*", |connection, name| {
            let left: i64 = connection.pttl(name).unwrap();
            assert_ne!(left, -1, "every key has a TTL");
            let by = i64::try_from(by.as_millis()).unwrap();
            connection.pexpire::<_, ()>(name, left - by).unwrap();
        });
    }
}

impl Drop for Keys {
    /// The server may be the developer's own.
    fn drop(&mut self) {
        self.for_each("*", |connection, name| connection.del(name).unwrap());
    }
}
