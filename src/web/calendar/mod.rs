//! When the nodes are free, and the way from there to a filled-in form.

mod axis;
mod band;

use askama::Template;
use axis::{Axis, Range};
use band::{Band, Block, ROW_HEIGHT};
use chrono::{Datelike, NaiveDate};
use chrono_tz::Tz;
use itertools::Itertools;

use super::field::Choice;
use super::form::Form;
use super::frame::Reply;
use super::requests::node_fields;
use super::session::Visit;
use crate::app::App;
use crate::capacity::{self, Hold, Holder, NodeType, Particulars, Timeline, Wish};
use crate::error::Error;
use crate::requests::{self, RequestInput, Slot};
use crate::values::text::count;
use crate::values::{Name, Resource, Time, Typed, Window, hostlist, time};

const MOST_LISTED: usize = 50;

#[derive(Template)]
#[template(path = "calendar.html")]
struct Page<'a> {
    app: &'a App,
    form: &'a Form,
    cluster: &'a str,
    zone: Tz,
    now: Time,
    first: NaiveDate,
    range: Range,
    axis: Axis,
    timeline: Timeline,
    may_ask: bool,
    slot: Option<Slot>,
}

pub async fn show(Visit { app, actor }: Visit, mut form: Form) -> Reply {
    let cluster = form.given("cluster").or_else(|| Some(app.clusters.first()?.name().to_owned()));
    let Some(cluster) = cluster else { return form.page("Calendar", NoCluster) };
    let (now, zone, range) = (app.now(), actor.zone, form.choice("range").unwrap_or_default());
    let typed =
        form.given("from").map(|day| day.parse::<NaiveDate>().ok().filter(|day| (1971..9000).contains(&day.year())));
    if typed == Some(None) {
        form = form.refused(Error::invalid("from", "Enter a real date as year-month-day, like 2027-06-30."))?;
    }
    let first = typed.flatten().unwrap_or(now.with_timezone(&zone).date_naive());
    let axis = Axis::new(first, range, zone).ok_or(Error::NotFound)?;
    let timeline = capacity::timeline(&app, &actor, &cluster, axis.window).await?;

    let mut slot = None;
    if form.has("hours") {
        let mut input = node_fields::read(&form, RequestInput { cluster: Some(cluster.clone()), ..Default::default() });
        // GPUs, or a type, say where to look better than a partition that was left as it came.
        let has_gpus = |one: &NodeType| one.hardware.get(&Resource::Gpus).is_some();
        let fits = |one: &&NodeType| {
            let value = node_fields::type_value(&one.hardware, timeline.node_types.iter().map(|other| &other.hardware));
            input.node_type.as_ref().is_none_or(|name| *name == value) && (input.gpus.is_none() || has_gpus(one))
        };
        let homes = timeline.node_types.iter().filter(fits).map(|one| one.partition.to_string()).collect_vec();
        if let Some(home) =
            homes.first().filter(|_| input.nodes.is_none() && input.cores.is_none() || input.node_type.is_some())
            && !homes.iter().any(|home| home == form.get("partition"))
        {
            form.set("partition", home);
            input.partition = Some(home.clone());
        }
        let (hours, after) = (Typed::of(form.get("hours")), time::exact(axis.window.starts_at));
        match requests::earliest(&app, &actor, &input, (&hours, Some(&after)), None)
            .await
            .map_err(node_fields::at_form_fields)
        {
            Ok(found) => slot = Some(found),
            Err(error) => form = form.refused(error)?,
        }
    }
    let may_ask = actor.may_write() && (timeline.share.is_some() || actor.is_approver());
    let page =
        Page { app: &app, form: &form, cluster: &cluster, zone, now, first, range, axis, timeline, may_ask, slot };
    form.page("Calendar", page)
}

#[derive(Template)]
#[template(source = "<h1>Calendar</h1><p class=\"empty\">This site has no cluster yet.</p>", ext = "html")]
struct NoCluster;

/// Its class in the style sheet, and its name.
fn look(holder: &Holder) -> (&'static str, &'static str) {
    match holder {
        Holder::Jobs => ("jobs", "Running jobs"),
        Holder::Foreign => ("foreign", "Reserved outside Berth"),
        Holder::Reservation => ("reserved", "Reserved"),
        Holder::OwnReservation => ("own", "Your groups"),
        Holder::Maintenance => ("maintenance", "Maintenance"),
        Holder::OutOfService => ("out", "Out of service"),
    }
}

fn whose(request: &Particulars) -> String {
    format!("#{} {}, {}", request.id, request.owner, request.group)
}

impl Page<'_> {
    fn partitions(&self) -> Vec<&Name> {
        self.timeline.node_types.iter().map(|node_type| &node_type.partition).dedup().collect()
    }

    fn partition_choices(&self) -> Vec<Choice> {
        let is_open =
            |name: &&Name| self.app.cluster(self.cluster).is_some_and(|cluster| cluster.settings.is_reservable(name));
        self.partitions().into_iter().filter(is_open).map(Choice::plain).collect()
    }

    fn bands(&self, partition: &Name) -> Vec<Band<'_>> {
        let types = self.timeline.node_types.iter().filter(|node_type| node_type.partition == *partition);
        types.map(|node_type| Band::new(node_type, &self.timeline.holds, &self.axis, self.now)).collect()
    }

    fn wishes(&self, partition: &Name) -> (Vec<(usize, &Wish)>, usize) {
        band::wish_rows(self.timeline.waiting.iter().filter(|wish| wish.partition == *partition))
    }

    fn wish_height(wishes: &[(usize, &Wish)]) -> usize {
        wishes.iter().map(|(row, _)| (row + 1) * ROW_HEIGHT).max().unwrap_or(0)
    }

    fn title(&self) -> String {
        let last = (self.first + self.range.days()).pred_opt().unwrap_or(self.first);
        match self.range {
            Range::Day => self.first.format("%A %-d %B %Y").to_string(),
            _ => format!("{} to {}", self.first.format("%-d %B"), last.format("%-d %B %Y")),
        }
    }

    fn link(&self, cluster: &str, first: &NaiveDate, range: &Range) -> String {
        let place = serde_json::json!({"cluster": cluster, "range": range});
        format!("/calendar?{}", Form::of(place).query_with("from", &first.to_string()))
    }

    fn moves(&self) -> [(&str, String); 3] {
        let (today, days) = (self.now.with_timezone(&self.zone).date_naive(), self.range.days());
        [("Earlier", self.first - days), ("Today", today), ("Later", self.first + days)]
            .map(|(label, day)| (label, self.link(self.cluster, &day, &self.range)))
    }

    /// `None` in a partition that cannot be reserved. With a `node_type`, the form keeps to it where there is a choice.
    fn form_link(&self, partition: &Name, node_type: Option<&NodeType>) -> Option<String> {
        self.app.cluster(self.cluster).filter(|cluster| self.may_ask && cluster.settings.is_reservable(partition))?;
        let all = &self.timeline.node_types;
        let node_type = node_type.filter(|_| all.iter().filter(|other| other.partition == *partition).count() > 1);
        let node_type =
            node_type.map(|own| node_fields::type_value(&own.hardware, all.iter().map(|other| &other.hardware)));
        let fields = Form::of(serde_json::json!({"share": self.timeline.share, "node_type": node_type}));
        Some(format!("/requests/new/reservation?{}", fields.query_with("partition", partition)))
    }

    /// A window that has begun is asked for from approval on.
    fn times_query(&self, window: &Window) -> String {
        let at = |name, time: Time| format!("&{name}={}", time::exact(time));
        let start = if window.starts_at > self.now { at("starts_at", window.starts_at) } else { String::new() };
        start + &at("ends_at", window.ends_at)
    }

    fn slot_link(&self, slot: &Slot) -> Option<String> {
        let asked = self.form.clone().only(&["unit", "node_type"]).query_with("nodes", self.form.get("nodes"));
        Some(format!("{}&{asked}{}", self.form_link(slot.ask.only_partition()?, None)?, self.times_query(&slot.window)))
    }

    fn units(&self) -> Vec<Choice> {
        node_fields::units(self.timeline.node_types.iter().any(|one| one.hardware.get(&Resource::Gpus).is_some()))
    }

    fn type_choices(&self) -> Vec<Choice> {
        let partitions = self.timeline.node_types.chunk_by(|a, b| a.partition == b.partition);
        node_fields::types(
            &partitions
                .map(|types| (&*types[0].partition, types.iter().map(|one| &one.hardware).collect()))
                .collect_vec(),
        )
    }

    fn stops(&self) -> String {
        self.axis.stops.iter().map(Time::timestamp).join(" ")
    }

    fn name(hold: &Hold) -> String {
        let label = look(&hold.holder).1;
        hold.request
            .as_ref()
            .map(whose)
            .or(hold.name.as_ref().map(|name| format!("{label}: {name}")))
            .unwrap_or(label.into())
    }

    fn wish_name(wish: &Wish) -> String {
        let nodes = count(wish.nodes, &wish.node_type.as_ref().map_or("node".into(), |name| format!("{name} node")));
        wish.request.as_ref().map_or(nodes.clone(), |request| format!("{nodes}: {}", whose(request)))
    }

    fn describe(&self, block: &Block) -> String {
        let name = block.hold.map_or(look(&block.holder).1.into(), Self::name);
        let when = match block.holder {
            Holder::OutOfService => "until further notice".into(),
            _ => block.window.show(self.zone),
        };
        format!("{name}: {}, {when}", count(block.nodes as u64, "node"))
    }

    /// The reservations, and how many more there are.
    fn listed(&self) -> (Vec<&Hold>, usize) {
        let mut reserved =
            self.timeline.holds.iter().filter(|hold| !matches!(hold.holder, Holder::Jobs | Holder::OutOfService));
        (reserved.by_ref().take(MOST_LISTED).collect(), reserved.count())
    }
}
