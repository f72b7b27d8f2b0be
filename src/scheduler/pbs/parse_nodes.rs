//! Reading `pbsnodes -av`. PBS lists vnodes, and Berth's nodes are the hosts that they are parts of.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::blocks::{Block, RESOURCES, amount, blocks};
use super::server::Server;
use crate::scheduler::Node;
use crate::values::{Amounts, Name, Resource};

const OUT_OF_SERVICE: [&str; 6] = ["down", "offline", "stale", "state-unknown", "unresolvable", "maintenance"];

fn host(vnode: &Block) -> Option<Name> {
    Name::parse(vnode.get("resources_available.host").unwrap_or(vnode.name)).ok()
}

pub fn hosts_of_vnodes(listing: &str) -> BTreeMap<String, Name> {
    blocks(listing).flatten().filter_map(|vnode| Some((vnode.name.into(), host(&vnode)?))).collect()
}

pub fn nodes(listing: &str, server: &Server) -> Result<Vec<Node>, String> {
    let vnodes: Vec<Block> = blocks(listing).try_collect()?;
    let with_own_nodes: BTreeSet<&str> = vnodes.iter().filter_map(|vnode| vnode.get("queue")).collect();
    let mut nodes = BTreeMap::<Name, Node>::new();
    for (vnode, name) in vnodes.iter().filter_map(|vnode| Some((vnode, host(vnode)?))) {
        let new = Node {
            name: name.clone(),
            partitions: Vec::new(),
            hardware: Amounts::default(),
            usable: true,
            reservable: true,
        };
        let node = nodes.entry(name).or_insert(new);
        node.hardware.add(&hardware(vnode)?);
        node.usable &=
            !vnode.require("state")?.split(',').any(|state| OUT_OF_SERVICE.contains(&&*state.to_lowercase()));
        node.reservable &= vnode.get("queue").is_none() && vnode.get("resv_enable") != Some("False");
        let queues = server.ordinary_queues().filter(|queue| serves(server, vnode, queue, &with_own_nodes, 0));
        node.partitions =
            node.partitions.drain(..).chain(queues.flat_map(|queue| Name::parse(queue.name))).unique().collect();
    }
    Ok(nodes.into_values().collect())
}

fn hardware(vnode: &Block) -> Result<Amounts, String> {
    let mut hardware = Amounts::default();
    for (name, resource) in RESOURCES {
        // `@vnode` stands for another vnode's, which is counted there.
        let own = vnode.get(&format!("resources_available.{name}")).filter(|value| !value.starts_with('@'));
        let amount = own.map(|value| amount(&resource, value)).transpose()?;
        hardware.0.extend(amount.filter(|amount| *amount > 0).map(|amount| (resource, amount)));
    }
    let model = ["gpu_type", "gpu_model"].iter().find_map(|key| vnode.get(&format!("resources_available.{key}")));
    let typed =
        model.and_then(|model| Name::parse(model).ok()).map(Resource::GpuType).zip(hardware.get(&Resource::Gpus));
    hardware.0.extend(typed);
    Ok(hardware)
}

/// Sites tie a queue to nodes by the node's `queue`, or by a label in the queue's `default_chunk`.
fn serves(server: &Server, vnode: &Block, queue: &Block, with_own_nodes: &BTreeSet<&str>, depth: u8) -> bool {
    if queue.get("queue_type") == Some("Route") {
        let mut destinations = queue.list("route_destinations").filter_map(|name| server.queue(name));
        return depth < 4 && destinations.any(|next| serves(server, vnode, next, with_own_nodes, depth + 1));
    }
    let mut labels =
        queue.under("default_chunk.").filter(|(_, value)| !value.starts_with(|c: char| c.is_ascii_digit()));
    let has_label = |(key, value): (&str, &str)| {
        let mut own = vnode.list(&format!("resources_available.{key}")).peekable();
        value == "False" && own.peek().is_none() || own.any(|own| own == value)
    };
    vnode.get("queue").map_or(!with_own_nodes.contains(queue.name), |own| own == queue.name) && labels.all(has_label)
}
