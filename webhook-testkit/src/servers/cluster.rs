use super::process::poll;
use super::{Redis, RedisBuilder};

const SLOTS: usize = 16_384;

/// Redis Cluster primaries that share the slots evenly.
pub struct RedisCluster {
    nodes: Vec<Redis>,
    url: String,
    settings: RedisBuilder,
}

impl RedisCluster {
    /// Starts a cluster of three. For other settings, use [`Redis::builder`].
    pub fn start() -> Self {
        Redis::builder().start_cluster()
    }

    pub(super) fn form(settings: RedisBuilder, shards: usize) -> Self {
        let nodes = Vec::from_iter((0..shards).map(|_| settings.start_node(true)));
        for (index, node) in nodes.iter().enumerate() {
            let [first, next] = [index, index + 1].map(|share| share * SLOTS / nodes.len());
            node.command(&[
                "CLUSTER",
                "ADDSLOTSRANGE",
                &first.to_string(),
                &(next - 1).to_string(),
            ]);
            node.command(&["CLUSTER", "SET-CONFIG-EPOCH", &(index + 1).to_string()]);
        }
        for (index, node) in nodes.iter().enumerate() {
            nodes[..index].iter().for_each(|other| introduce(node, other));
        }
        let others = nodes[1..].iter().map(|node| format!(",127.0.0.1:{}", node.port()));
        let url = nodes[0].url().replacen("://", "+cluster://", 1) + &others.collect::<String>();
        let cluster = Self { nodes, url, settings };
        cluster.wait_until_healthy();
        cluster
    }

    /// Its `redis+cluster://` or `rediss+cluster://` URL, which names every node.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Its nodes, in the order of their slots.
    pub fn nodes(&self) -> &[Redis] {
        &self.nodes
    }

    /// Starts a replica of one of the nodes, and waits until it can take over.
    pub fn add_replica(&self, primary: &Redis) -> Redis {
        let mut settings = self.settings.clone().setting("repl-diskless-sync-delay", "0");
        if let Some(password) = primary.password() {
            settings = settings.setting("masterauth", password);
        }
        let replica = settings.start_node(true);
        self.nodes.iter().chain([primary]).for_each(|node| introduce(&replica, node));
        let id = primary.command(&["CLUSTER", "MYID"]);
        wait_for(&replica, &["CLUSTER", "NODES"], &id);
        replica.command(&["CLUSTER", "REPLICATE", &id]);
        wait_for(&replica, &["INFO", "replication"], "master_link_status:up");
        for node in &self.nodes {
            wait_for(node, &["CLUSTER", "REPLICAS", &id], &format!(":{}@", replica.port()));
        }
        replica
    }

    /// Starts a primary that has no slots yet, and waits until it is part of the cluster.
    pub fn add_shard(&self) -> Redis {
        let shard = self.settings.start_node(true);
        self.nodes.iter().for_each(|node| introduce(&shard, node));
        let id = shard.command(&["CLUSTER", "MYID"]);
        self.nodes.iter().for_each(|node| wait_for(node, &["CLUSTER", "NODES"], &id));
        wait_for(&shard, &["CLUSTER", "INFO"], "cluster_state:ok");
        shard
    }

    /// Moves this many slots with their keys, as an operator does with `redis-cli --cluster reshard`.
    pub fn move_slots(&self, from: &Redis, to: &Redis, count: usize) {
        let (address, count) = (format!("127.0.0.1:{}", from.port()), count.to_string());
        // The tool refuses a cluster whose nodes do not agree yet.
        poll(|| from.try_command(&["--cluster", "check", &address]).ok()).expect("a sound cluster");
        let [from_id, to_id] = [from, to].map(|node| node.command(&["CLUSTER", "MYID"]));
        let what = ["--cluster-from", &from_id, "--cluster-to", &to_id, "--cluster-slots", &count];
        from.command(&[&["--cluster", "reshard", &address, "--cluster-yes"][..], &what].concat());
    }

    /// Waits until every node serves and knows the owner of every slot, as after a restart.
    pub fn wait_until_healthy(&self) {
        for node in &self.nodes {
            wait_for(node, &["CLUSTER", "INFO"], &format!("cluster_slots_ok:{SLOTS}"));
            wait_for(node, &["CLUSTER", "INFO"], "cluster_state:ok");
        }
    }
}

impl std::fmt::Debug for RedisCluster {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("RedisCluster").field(&self.nodes).finish()
    }
}

fn introduce(node: &Redis, other: &Redis) {
    let setting = other.command(&["CONFIG", "GET", "cluster-port"]);
    let bus_port = setting.lines().last().expect("a cluster port");
    node.command(&["CLUSTER", "MEET", "127.0.0.1", &other.port().to_string(), bus_port]);
}

fn wait_for(node: &Redis, command: &[&str], text: &str) {
    poll(|| node.command(command).contains(text).then_some(()))
        .unwrap_or_else(|| panic!("{node:?} never showed {text}:\n{}", node.command(command)));
}
