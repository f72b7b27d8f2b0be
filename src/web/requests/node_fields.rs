//! The fields of a reservation's form.

use askama::Template;
use askama::filters::HtmlSafe;
use chrono::NaiveDate;
use itertools::Itertools;

use crate::capacity::Partition;
use crate::error::Error;
use crate::requests::{RequestInput, WindowInput};
use crate::values::text::count;
use crate::values::{Amounts, Resource, Typed};
use crate::web::field::Choice;
use crate::web::form::Form;

/// One number, `nodes`, stands for nodes, GPUs or cores, by its `unit`. Named nodes and the whole cluster overrule it.
pub fn read(form: &Form, input: RequestInput) -> RequestInput {
    let (whole_cluster, node_names) = (form.given("whole_cluster").map(|_| true), form.given("node_names"));
    let counted = |name| form.given(name).filter(|_| whole_cluster.is_none() && node_names.is_none());
    let unit = Some(form.get("unit")).filter(|unit| ["gpus", "cores"].contains(unit)).unwrap_or("nodes");
    let [nodes, gpus, cores] =
        ["nodes", "gpus", "cores"].map(|own| counted("nodes").filter(|_| own == unit).map(Typed));
    let until = form.given("repeat_until").map(|day| format!(";UNTIL={}", day.replace('-', ""))).unwrap_or_default();
    let moves = form.all("moved").map(|day| {
        let [starts_at, ends_at] =
            ["starts_at", "ends_at"].map(|edge| form.get(&format!("moves.{day}.{edge}")).to_owned());
        (day.to_owned(), WindowInput { starts_at, ends_at })
    });
    let repeat = form.given("repeat").map(|rule| rule + &until);
    RequestInput {
        partition: counted("partition"),
        node_type: counted("node_type"),
        nodes,
        gpus,
        cores,
        node_names: node_names.clone().filter(|_| whole_cluster.is_none()),
        whole_cluster,
        skip: repeat.as_ref().map(|_| form.list("skip")),
        moves: repeat.as_ref().map(|_| moves.collect()),
        repeat,
        users: Some(form.list("users")),
        raise_limits: form.given("raise_limits").map(|_| true),
        ..input
    }
}

/// From the API's fields to the form's.
pub fn spread(form: &mut Form) {
    for unit in ["gpus", "cores"] {
        if let Some(amount) = form.given(unit) {
            form.remove(unit);
            form.set("nodes", amount);
            form.set("unit", unit);
        }
    }
    let moved =
        form.pairs().filter_map(|(name, _)| Some(name.strip_prefix("moves.")?.strip_suffix(".starts_at")?.to_owned()));
    moved.collect_vec().into_iter().for_each(|day| form.push("moved", day));
    let rule = form.get("repeat").to_owned();
    if let Some((pattern, Ok(day))) =
        rule.split_once(";UNTIL=").map(|(pattern, day)| (pattern, NaiveDate::parse_from_str(day, "%Y%m%d")))
    {
        form.set("repeat", pattern);
        form.set("repeat_until", day);
    }
}

pub fn at_form_fields(error: Error) -> Error {
    let moves =
        [("gpus", "nodes"), ("cores", "nodes"), ("skip", "repeat"), ("moves", "repeat"), ("after", "starts_at")];
    moves.into_iter().fold(error, |error, (from, to)| error.moving_field(from, to))
}

pub fn units(have_gpus: bool) -> Vec<Choice> {
    let gpus = have_gpus.then(|| Choice::new("gpus", "GPUs"));
    [Choice::new("nodes", "nodes")].into_iter().chain(gpus).chain([Choice::new("cores", "cores")]).collect()
}

/// A GPU type stands for its nodes where it tells them apart.
pub fn type_value<'a>(hardware: &Amounts, all: impl Iterator<Item = &'a Amounts>) -> String {
    let card = |hardware: &Amounts| {
        let cards = hardware.0.keys().filter_map(|resource| {
            if let Resource::GpuType(name) = resource { Some(name.to_lowercase()) } else { None }
        });
        cards.exactly_one().ok()
    };
    let (own, name) = (card(hardware), hardware.type_name());
    let is_shared = { all }.any(|other| card(other) == own && other.type_name() != name);
    own.filter(|_| !is_shared).unwrap_or(name.to_lowercase())
}

/// Empty where no partition has a choice.
pub fn types(partitions: &[(&str, Vec<&Amounts>)]) -> Vec<Choice> {
    let all = || partitions.iter().flat_map(|(_, types)| types.iter().copied());
    let mixed = partitions.iter().filter(|(_, types)| types.len() > 1);
    let types = mixed.flat_map(|(_, types)| types).unique_by(|hardware| hardware.type_name());
    let types = types.map(|hardware| Choice::new(type_value(hardware, all()), hardware.as_hardware())).collect_vec();
    (!types.is_empty()).then(|| Choice::new("", "Any")).into_iter().chain(types).collect()
}

#[derive(Template)]
#[template(path = "requests/node_fields.html")]
pub struct NodeFields<'a> {
    pub form: &'a Form,
    pub partitions: &'a [Partition],
}

impl HtmlSafe for NodeFields<'_> {}

impl NodeFields<'_> {
    fn partitions(&self) -> Vec<Choice> {
        let types = |types: &[(u64, Amounts)]| {
            types
                .iter()
                .map(|(nodes, each)| format!("{} with {}", count(*nodes, "node"), each.as_hardware()))
                .join("; ")
        };
        self.partitions.iter().map(|partition| Choice::plain(&partition.name).hint(types(&partition.types))).collect()
    }

    fn units(&self) -> Vec<Choice> {
        units(
            self.partitions
                .iter()
                .flat_map(|partition| &partition.types)
                .any(|(_, each)| each.get(&Resource::Gpus).is_some()),
        )
    }

    fn types(&self) -> Vec<Choice> {
        types(
            &self
                .partitions
                .iter()
                .map(|one| (&*one.name, one.types.iter().map(|(_, each)| each).collect()))
                .collect_vec(),
        )
    }
}

#[derive(Template)]
#[template(path = "requests/repeat_fields.html")]
pub struct RepeatFields<'a>(&'a Form);

impl HtmlSafe for RepeatFields<'_> {}

impl<'a> RepeatFields<'a> {
    pub fn new(form: &'a Form) -> Self {
        Self(form)
    }

    fn rules() -> Vec<Choice> {
        let rules = [
            ("", "Does not repeat"),
            ("FREQ=DAILY", "Every day"),
            ("FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR", "Monday to Friday"),
            ("FREQ=WEEKLY", "Every week"),
            ("FREQ=WEEKLY;INTERVAL=2", "Every 2 weeks"),
            ("FREQ=MONTHLY", "Every month, on that date"),
        ];
        rules.map(|(rule, label)| Choice::new(rule, label)).into()
    }
}
