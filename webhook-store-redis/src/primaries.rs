//! Reaching every primary of a cluster. The driver's own fan-out skips those that are down.

use std::collections::BTreeSet;
use std::sync::Arc;

use redis::Value;
use webhook_core::store::StoreError;

use crate::connection::Node;
use crate::link::Link;

pub(crate) async fn primaries(link: &Arc<Link>) -> Result<BTreeSet<Node>, StoreError> {
    let ranges: Vec<Vec<Value>> =
        link.call(redis::cmd("CLUSTER").arg("SLOTS").take(), None).await?;
    // A range is its first slot, its last slot, its primary, and then its replicas.
    let primary = |range: &Vec<Value>| match range.get(2)?.as_sequence()? {
        [host, Value::Int(port), ..] => Some((host_of(link, host)?, u16::try_from(*port).ok()?)),
        _ => None,
    };
    Ok(ranges.iter().filter_map(primary).collect())
}

/// A node that does not know its address, such as a lone one or one behind a load balancer, means
/// the host that was asked. The driver does not say which seed that was.
fn host_of(link: &Link, announced: &Value) -> Option<String> {
    let announced: Option<String> = redis::from_redis_value_ref(announced).ok()?;
    match announced.as_deref() {
        None | Some("" | "0.0.0.0" | "::") => link.address.only_host().map(str::to_owned),
        Some(_) => announced,
    }
}
