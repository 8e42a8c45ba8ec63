//! One way to talk to a single server or to a cluster.

use std::io;
use std::time::Duration;

use redis::aio::{ConnectionLike, MultiplexedConnection};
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

impl Timeouts {
    /// How long a node of a cluster has to connect, and to answer before a resend.
    ///
    /// Connecting waits twice for a silent node, as a seed and as a primary, and must still reach the
    /// others in time. Only the driver's response timeout bounds its first PING.
    fn per_node(self) -> Duration {
        self.connect / 3
    }

    /// How long Redis may wait for replicas, and still answer in time.
    pub(crate) fn for_waiting(self, is_cluster: bool) -> Duration {
        let limit = if is_cluster { self.per_node() } else { self.response };
        limit.min(self.response) / 4 * 3
    }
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
            let per_node = timeouts.per_node();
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

/// A command, and perhaps another that must follow it on the same connection.
pub(crate) struct Request {
    pub(crate) command: Cmd,
    pub(crate) then: Option<Cmd>,
}

impl Request {
    /// With two commands, the reply is an array of both replies.
    async fn send_on(&self, connection: &mut impl ConnectionLike) -> RedisResult<Value> {
        let Some(then) = &self.then else { return self.command.query_async(connection).await };
        let mut both = redis::pipe();
        both.add_command(self.command.clone()).add_command(then.clone());
        Value::Array(connection.req_packed_commands(&both, 0, 2).await?).extract_error()
    }
}

impl Connection {
    /// In a cluster, the request goes to the owner of its key, or its first command to `node`.
    pub(crate) async fn send(self, request: &Request, node: Option<Node>) -> RedisResult<Value> {
        match (self, node) {
            (Self::Single(mut server), _) => request.send_on(&mut server).await,
            #[cfg(feature = "cluster")]
            (Self::Cluster(mut cluster), None) => request.send_on(&mut cluster).await,
            #[cfg(feature = "cluster")]
            (Self::Cluster(mut cluster), Some((host, port))) => {
                let route =
                    RoutingInfo::SingleNode(SingleNodeRoutingInfo::ByAddress { host, port });
                cluster.route_command(request.command.clone(), route).await?.extract_error()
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
