//! What can be had instead of a reservation that clashes: later, fewer nodes, or another type.

use itertools::Itertools;
use serde_json::json;

use super::node_input::Inventory;
use super::series_input::WindowInput;
use super::slots::Search;
use crate::capacity::{Clash, KnownNode};
use crate::error::Error;
use crate::values::text::count;
use crate::values::{Alternative, Among, Change, NodeAsk, Occurrence, Resource, Window, hostlist};

const MOST_OTHER_TYPES: usize = 3;
/// More moves than this are no longer the same series.
const MOST_MOVES: usize = 5;

pub(super) struct Clashing<'a> {
    pub search: &'a Search<'a>,
    pub inventory: &'a Inventory<'a>,
    pub ask: &'a NodeAsk,
    pub occurrences: &'a [Occurrence],
    pub clash: &'a Clash,
    /// It is running, so its start and its nodes' type stay.
    pub has_begun: bool,
}

impl Clashing<'_> {
    pub fn refusal(&self) -> Error {
        let zone = self.search.app.zone();
        let (mut message, mut next_slot) = (self.clash.explain(self.ask, zone), None);
        let (mut alternatives, first) = (Vec::new(), self.clash.0[0].0.window);
        let closed = self.search.occupancy.plan(self.ask, first, None).maintenance_in(first);
        message.extend(closed.map(|closed| format!(" Maintenance takes such nodes {}.", closed.show(zone))));
        match self.occurrences {
            [Occurrence { day: None, .. }] if self.has_begun => {}
            [Occurrence { day: None, window }] => match self.search.earliest(self.ask, *window, &[]) {
                Ok(slot) => {
                    message += &format!(" The next free slot is {}.", slot.show(zone));
                    alternatives.push(Alternative::later(slot, zone));
                    next_slot = Some(slot);
                }
                Err(failure) => message += &format!(" {}", failure.explain(zone)),
            },
            _ => {
                let moves = self.moves();
                next_slot = moves.as_ref().and_then(|(_, slots)| slots.iter().copied().exactly_one().ok());
                message.extend(next_slot.map(|slot| format!(" The next free slot is {}.", slot.show(zone))));
                alternatives.extend(moves.map(|(moves, _)| moves).into_iter().chain(self.skip()));
            }
        }
        alternatives.extend(self.fewer());
        alternatives.extend(self.other_types().into_iter().filter(|_| !self.has_begun));
        Error::NodesTaken { message, next_slot, alternatives }
    }

    fn windows(&self) -> Vec<Window> {
        self.occurrences.iter().map(|occurrence| occurrence.window).collect()
    }

    /// Also gives the slots.
    fn moves(&self) -> Option<(Alternative, Vec<Window>)> {
        let clashes = Some(&self.clash.0).filter(|clashes| clashes.len() <= MOST_MOVES)?;
        let (mut taken, mut moves) = (self.windows(), Vec::new());
        for (Occurrence { day, window }, _) in clashes {
            taken.retain(|other| other != window);
            let slot = self.search.earliest(self.ask, *window, &taken).ok()?;
            taken.push(slot);
            moves.push((day.as_ref()?.to_string(), slot));
        }
        let label =
            format!("Later: {} instead", moves.iter().map(|(_, slot)| slot.show(self.search.app.zone())).join("; "));
        let slots = moves.iter().map(|(_, slot)| *slot).collect();
        let moves: serde_json::Map<_, _> =
            moves.into_iter().map(|(day, slot)| (day, json!(WindowInput::from(slot)))).collect();
        Some((Alternative { change: Change::Later, label, fields: json!({"moves": moves}) }, slots))
    }

    fn skip(&self) -> Option<Alternative> {
        let series = self.ask.series.as_ref().filter(|_| self.clash.0.len() < self.occurrences.len())?;
        let days =
            self.clash.0.iter().filter_map(|(occurrence, _)| occurrence.day).chain(series.skipped.iter().copied());
        let fields = json!({"skip": days.sorted().collect_vec()});
        Some(Alternative {
            change: Change::Skip,
            label: format!("Skip {}", self.clash.days(self.search.app.zone(), |day, _| day)),
            fields,
        })
    }

    fn fewer(&self) -> Option<Alternative> {
        let (fewer, fields) = match self.ask.among {
            Among::Any | Among::Type(_) => {
                let nodes = self.clash.fewest_free();
                (NodeAsk { nodes, ..self.ask.clone() }, json!({"nodes": nodes, "gpus": null, "cores": null}))
            }
            Among::Named(_) | Among::WholeCluster => {
                let mut free = self.clash.0.first()?.1.clone();
                free.retain(|node| self.clash.0.iter().all(|(_, others)| others.binary_search(node).is_ok()));
                let fields = json!({"node_names": hostlist::compress(&free), "whole_cluster": null});
                (NodeAsk { nodes: free.len() as u64, among: Among::Named(free), ..self.ask.clone() }, fields)
            }
        };
        let label = format!("Fewer: {} at the same time", count(fewer.nodes, "node"));
        let works = (1..self.ask.nodes).contains(&fewer.nodes)
            && !self.has_begun
            && self.search.allows(&fewer, &self.windows());
        works.then_some(Alternative { change: Change::FewerNodes, label, fields })
    }

    /// As many GPUs, or where it asks for none as many cores, on nodes that it has not asked for.
    fn other_types(&self) -> Vec<Alternative> {
        let asked = self.inventory.nodes().filter(|node| node.suits(self.ask)).collect_vec();
        let Some(usual) = asked.first() else { return Vec::new() };
        let amount = |node: &KnownNode, resource: &Resource| node.hardware.get(resource).unwrap_or(0);
        let has_gpus = |node: &KnownNode| amount(node, &Resource::Gpus) > 0;
        let resource = if asked.iter().all(|node| has_gpus(node)) { Resource::Gpus } else { Resource::Cores };
        let wanted = asked.iter().map(|node| amount(node, &resource)).min().unwrap_or(0) * self.ask.nodes;

        let others = self
            .inventory
            .nodes()
            .filter(|node| !node.suits(self.ask) && has_gpus(node) == (resource == Resource::Gpus));
        let others = others.flat_map(|node| self.inventory.homes(node).map(move |partition| (partition, node)));
        let others = others.unique_by(|(partition, node)| (*partition, &node.type_name));
        let nearest = others.sorted_by_key(|(partition, node)| {
            (!self.ask.partitions.contains(partition), node.type_name != usual.type_name)
        });
        let alternative = |(partition, node): (&crate::values::Name, &KnownNode)| {
            let nodes =
                Some(amount(node, &resource)).filter(|each| *each > 0).map(|each| wanted.div_ceil(each).max(1))?;
            let among = Among::Type(node.type_name.clone());
            let other = NodeAsk { partitions: vec![partition.clone()], nodes, among, ..self.ask.clone() };
            self.search.allows(&other, &self.windows()).then(|| Alternative {
                change: Change::OtherType,
                label: format!("Other nodes: {nodes} in {partition}, each with {}", node.hardware.as_hardware()),
                fields: json!({"partition": partition, "node_type": node.type_name, "nodes": nodes, "gpus": null, "cores": null, "node_names": null}),
            })
        };
        nearest.filter_map(alternative).take(MOST_OTHER_TYPES).collect()
    }
}
