use super::Redis;
use super::process::poll;

const SLOTS: usize = 16_384;

/// Three Redis Cluster primaries that share the slots evenly.
pub struct RedisCluster {
    nodes: [Redis; 3],
    url: String,
}

impl RedisCluster {
    /// Starts a cluster. For other settings, use [`Redis::builder`].
    pub fn start() -> Self {
        Redis::builder().start_cluster()
    }

    pub(super) fn form(nodes: [Redis; 3]) -> Self {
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
        let cluster = Self { nodes, url };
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

    /// Waits until every node serves and knows the owner of every slot, as after a restart.
    pub fn wait_until_healthy(&self) {
        for node in &self.nodes {
            let state = || node.command(&["CLUSTER", "INFO"]);
            let healthy = |state: String| {
                state.contains("cluster_state:ok")
                    && state.contains(&format!("cluster_slots_ok:{SLOTS}"))
            };
            poll(|| healthy(state()).then_some(()))
                .unwrap_or_else(|| panic!("the cluster is not healthy:\n{}", state()));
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
