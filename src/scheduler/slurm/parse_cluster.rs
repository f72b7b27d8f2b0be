//! Reading nodes and reservations.

use std::collections::BTreeMap;

use super::text::{epoch, present, table};
use crate::scheduler::text::number;
use crate::scheduler::{Node, Repeat, Reservation};
use crate::values::{Amounts, Name, Resource, Window, hostlist};

pub const NODE_FIELDS: &str = "NodeList:|,PartitionName:|,Available:|,StateLong:|,CPUs:|,Memory:|,Gres:";

pub fn nodes(output: &str) -> Result<Vec<Node>, String> {
    let mut nodes = BTreeMap::<Name, Node>::new();
    for [name, partition, available, state, cores, memory, gres] in table(output, "NODELIST")? {
        let name = Name::parse(name)?;
        let mut hardware = gpus(gres)?;
        hardware.0.extend([(Resource::Cores, number(cores)?), (Resource::Memory, number(memory)?)]);
        let out_of_service =
            ["down", "drain", "fail", "future", "inval", "unknown"].iter().any(|bad| state.contains(bad));
        let usable = !out_of_service && !state.ends_with('*');
        let node = nodes.entry(name.clone()).or_insert(Node {
            name,
            partitions: Vec::new(),
            hardware,
            usable,
            reservable: true,
        });
        node.partitions.extend(Name::parse(partition).ok().filter(|_| available == "up"));
    }
    if nodes.is_empty() { Err("no nodes are listed".into()) } else { Ok(nodes.into_values().collect()) }
}

/// `gpu:rtx_4090:8(S:0,1),gpu:2,shard:16`.
fn gpus(gres: &str) -> Result<Amounts, String> {
    let mut total = Amounts::default();
    for item in gres.split(',').filter_map(|item| item.split('(').next()?.strip_prefix("gpu:")) {
        let (kind, count) = item.rsplit_once(':').unwrap_or(("", item));
        let count = number(count)?;
        let resources = Name::parse(kind).ok().map(Resource::GpuType).into_iter().chain([Resource::Gpus]);
        total.add(&resources.map(|resource| (resource, count)).collect());
    }
    Ok(total)
}

pub fn reservations(output: &str) -> Result<Vec<Reservation>, String> {
    // Other lines are the rest of a comment that holds a line break.
    let lines = output.lines().filter_map(|line| line.strip_prefix("ReservationName="));
    let reservations = lines.map(reservation).collect::<Result<Vec<_>, _>>()?;
    if reservations.is_empty() && !output.contains("No reservations in the system") {
        return Err("it lists no reservation and does not say that there is none".into());
    }
    Ok(reservations)
}

fn reservation(line: &str) -> Result<Reservation, String> {
    let (name, rest) = line.split_once(" StartTime=").ok_or("a reservation has no StartTime")?;
    // Nothing is quoted, so the first value of a key is the true one: a comment comes last.
    let value =
        |key: &str| rest.split(' ').find_map(|word| word.strip_prefix(key)).and_then(present).unwrap_or_default();
    let repeat = value("Flags=").split(',').find_map(|flag| match flag {
        "HOURLY" => Some(Repeat::Hourly),
        "DAILY" => Some(Repeat::Daily),
        "WEEKDAY" => Some(Repeat::Weekdays),
        "WEEKEND" => Some(Repeat::Weekends),
        "WEEKLY" => Some(Repeat::Weekly),
        _ => None,
    });
    Ok(Reservation {
        name: name.to_owned(),
        window: Window {
            starts_at: epoch(rest.split(' ').next().unwrap_or_default())?,
            ends_at: epoch(value("EndTime="))?,
        },
        nodes: hostlist::expand(value("Nodes="))?,
        users: value("Users=").split(',').flat_map(Name::parse).collect(),
        repeat,
        is_maintenance: value("Flags=").split(',').any(|flag| flag == "MAINT"),
        ..Reservation::default()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn recorded_reservations_of_three_versions_are_read() {
        for recorded in [
            include_str!("../../../tests/samples/reservations-22.05.txt"),
            include_str!("../../../tests/samples/reservations-24.11.txt"),
            include_str!("../../../tests/samples/reservations-26.05.txt"),
        ] {
            let all = reservations(recorded).unwrap();
            let named = |name: &str| all.iter().find(|reservation| reservation.name == name).unwrap();
            assert_eq!(hostlist::compress(&named("grant-17").nodes), "cpu[01-02]");
            assert_eq!(named("grant-17").window.length().num_hours(), 24);
            assert_eq!(&*named("grant-17").users[0], "alice");
            assert_eq!(named("grant-18").users, []);
            assert_eq!(named("grant-19").repeat, Some(Repeat::Weekly));
        }
    }

    #[test]
    fn silence_is_not_taken_for_no_reservations() {
        assert_eq!(reservations("No reservations in the system\n"), Ok(Vec::new()));
        assert!(reservations("").is_err());
    }

    #[test]
    fn a_node_has_its_open_partitions_and_all_of_its_gpus() {
        let output = "NODELIST|…\ng1|gpu|up|mixed|64|1024|gpu:a100:2(S:0,1),gpu:1,shard:8\ng1|old|down|mixed|64|1024|gpu:3\n\
                      c1|cpu|up|draining|8|1024|(null)\nc2|cpu|up|idle*|8|1024|(null)\nc3|cpu|up|idle~|8|1024|(null)\n";
        let nodes = nodes(output).unwrap();
        assert_eq!(nodes.iter().map(|node| node.usable).collect::<Vec<_>>(), [false, false, true, true]);
        assert_eq!(nodes[3].hardware.to_string(), "64 cores, 1 GiB, 3 GPUs and 2 a100 GPUs");
        assert_eq!(nodes[3].partitions, [Name::parse("gpu").unwrap()]);
    }
}
