//! What a reservation asks for: always whole nodes, however they were asked for.

use chrono_tz::Tz;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::text::{count, excerpt, grouped, list};
use super::{Name, Series, Window, hostlist};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NodeAsk {
    /// Only named nodes and the whole cluster can be in more than one.
    pub partitions: Vec<Name>,
    pub nodes: u64,
    pub among: Among,
    /// Portal logins.
    pub users: Vec<Name>,
    /// Also raise the limits that would keep the nodes from being filled.
    pub raise_limits: bool,
    pub series: Option<Series>,
}

/// Which of the partitions' nodes will do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Among {
    Any,
    /// A GPU type, or the full name of a node type.
    Type(String),
    /// Sorted.
    Named(Vec<Name>),
    WholeCluster,
}

impl NodeAsk {
    pub fn only_partition(&self) -> Option<&Name> {
        self.partitions.iter().exactly_one().ok()
    }

    /// Where its nodes are, to follow "nodes": "in gpu", "of the type pro_6000 in gpu".
    pub fn place(&self) -> String {
        let kind = if let Among::Type(name) = &self.among { format!("of the type {name} ") } else { String::new() };
        format!("{kind}in {}", list(&self.partitions))
    }

    pub fn title(&self) -> String {
        let nodes = match &self.among {
            Among::Any => format!("{} {}", count(self.nodes, "node"), self.place()),
            Among::Type(name) => {
                format!("{} in {}", count(self.nodes, &format!("{name} node")), list(&self.partitions))
            }
            Among::Named(names) => excerpt(&hostlist::compress(names), 60),
            Among::WholeCluster => "The whole cluster".into(),
        };
        let times =
            self.series.as_ref().map(|series| format!(", {}", count(series.occurrences().len() as u64, "time")));
        nodes + &times.unwrap_or_default()
    }

    pub fn rows(&self, zone: Tz) -> Vec<(String, String)> {
        let nodes = match &self.among {
            Among::Any => grouped(self.nodes),
            Among::Type(name) => format!("{} of the type {name}", grouped(self.nodes)),
            Among::Named(names) => hostlist::compress(names),
            Among::WholeCluster => "All that can be reserved".into(),
        };
        let rows = [("Nodes", nodes), ("Partition", list(&self.partitions)), ("Users", list(&self.users))];
        let series = self.series.iter().flat_map(|series| series.rows(zone));
        rows.into_iter().chain(series).map(|(label, value)| (label.to_owned(), value)).collect()
    }

    /// Whether it asks for no node that `other` does not.
    pub fn is_within(&self, other: &Self) -> bool {
        self.is_among(other) && (self.nodes <= other.nodes || other.among == Among::WholeCluster)
    }

    /// The same, whatever their number.
    pub fn is_among(&self, other: &Self) -> bool {
        self.partitions.iter().all(|partition| other.partitions.contains(partition))
            && match (&self.among, &other.among) {
                (_, Among::WholeCluster) => true,
                (Among::Named(own), Among::Named(all)) => own.iter().all(|name| all.binary_search(name).is_ok()),
                (own, others) => own == others,
            }
    }
}

/// Something near to what was asked for that can be had.
#[derive(Clone, Debug, Serialize)]
pub struct Alternative {
    pub change: Change,
    pub label: String,
    /// What to change in the request, as a JSON merge patch.
    pub fields: serde_json::Value,
}

impl Alternative {
    pub fn later(slot: Window, zone: Tz) -> Self {
        Self { change: Change::Later, label: format!("Later: {}", slot.show(zone)), fields: serde_json::json!(slot) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Later,
    FewerNodes,
    OtherType,
    Skip,
}
