//! One way to talk to a single server or to a cluster.

use std::io;
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client, Cmd, RedisResult, Value};
#[cfg(feature = "cluster")]
use redis::{
    cluster::ClusterClient,
    cluster_async::ClusterConnection,
    cluster_routing::{RoutingInfo, SingleNodeRoutingInfo},
};

use crate::address::Address;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Timeouts {
    pub(crate) connect: Duration,
    pub(crate) response: Duration,
}

/// What opens connections.
pub(crate) enum Connector {
    Single(Box<Client>),
    #[cfg(feature = "cluster")]
    Cluster(Box<ClusterClient>),
}

impl Connector {
    /// An address that needs a feature which is off has been refused before this.
    pub(crate) fn new(
        address: &Address,
        #[cfg_attr(not(feature = "cluster"), allow(unused_variables))] timeouts: Timeouts,
        #[cfg(feature = "tls")] certificates: Option<redis::TlsCertificates>,
    ) -> RedisResult<Self> {
        #[cfg(feature = "cluster")]
        if address.cluster {
            // Connecting waits twice for a silent node, as a seed and as a primary, and must still
            // reach the others in time. Only the driver's response timeout bounds its first PING.
            let per_node = timeouts.connect / 3;
            let builder = ClusterClient::builder(address.seeds.clone())
                .connection_timeout(per_node)
                .response_timeout(per_node)
                .overall_response_timeout(None)
                // The driver's own waits start above a second, and would use up the response timeout.
                .retries(5)
                .min_retry_wait(10)
                .max_retry_wait(200);
            #[cfg(feature = "tls")]
            let builder = match certificates {
                Some(certificates) => builder.certs(certificates),
                None => builder,
            };
            return builder.build().map(Box::new).map(Self::Cluster);
        }
        let server = address.seeds[0].clone();
        #[cfg(feature = "tls")]
        if let Some(certificates) = certificates {
            return Client::build_with_tls(server, certificates).map(Box::new).map(Self::Single);
        }
        Client::open(server).map(Box::new).map(Self::Single)
    }

    /// Waits without limit; the caller sets one.
    pub(crate) async fn connect(&self) -> RedisResult<Connection> {
        Ok(match self {
            Self::Single(client) => {
                let config = AsyncConnectionConfig::new()
                    .set_connection_timeout(None)
                    .set_response_timeout(None);
                Connection::Single(
                    client.get_multiplexed_async_connection_with_config(&config).await?,
                )
            }
            #[cfg(feature = "cluster")]
            Self::Cluster(client) => Connection::Cluster(client.get_async_connection().await?),
        })
    }
}

/// A cluster node's host and port.
pub(crate) type Node = (String, u16);

#[derive(Clone)]
pub(crate) enum Connection {
    Single(MultiplexedConnection),
    #[cfg(feature = "cluster")]
    Cluster(ClusterConnection),
}

impl Connection {
    /// In a cluster, the command goes to `node`, or else to the owner of its key.
    pub(crate) async fn send(self, command: &Cmd, node: Option<Node>) -> RedisResult<Value> {
        match (self, node) {
            (Self::Single(mut server), _) => command.query_async(&mut server).await,
            #[cfg(feature = "cluster")]
            (Self::Cluster(mut cluster), None) => command.query_async(&mut cluster).await,
            #[cfg(feature = "cluster")]
            (Self::Cluster(mut cluster), Some((host, port))) => {
                let route =
                    RoutingInfo::SingleNode(SingleNodeRoutingInfo::ByAddress { host, port });
                cluster.route_command(command.clone(), route).await?.extract_error()
            }
        }
    }
}

pub(crate) async fn within<T>(
    limit: Duration,
    work: impl Future<Output = RedisResult<T>>,
) -> RedisResult<T> {
    tokio::time::timeout(limit, work).await.unwrap_or_else(|_| {
        let cause = format!("Redis did not answer within {limit:?}");
        Err(io::Error::new(io::ErrorKind::TimedOut, cause).into())
    })
}
