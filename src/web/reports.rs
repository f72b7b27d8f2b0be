//! The reports, each as charts and a table.

use askama::Template;
use axum::Router;
use axum::extract::Path;
use axum::routing::get;
use itertools::Itertools;

use super::form::Form;
use super::frame::Reply;
use super::parts::{Times, word};
use super::session::Visit;
use crate::app::App;
use crate::reports::{self, Cell, Report, ReportFilter, Table, Topic};

const MOST_ROWS: usize = 100;
const MOST_BARS: usize = 18;

pub fn routes() -> Router<App> {
    Router::new()
        .route("/reports", get(async |visit, form| show(visit, Path(Topic::Use), form).await))
        .route("/reports/{topic}", get(show))
        .route("/reports/{topic}/export", get(export))
}

#[derive(Template)]
#[template(path = "reports.html")]
struct Page<'a> {
    form: &'a Form,
    times: Times,
    topic: Topic,
    report: Option<Report>,
    query: String,
}

struct Chart {
    title: &'static str,
    against: Option<&'static str>,
    bars: Vec<Bar>,
}

struct Bar {
    label: String,
    text: String,
    /// Percents of the width.
    length: f64,
    against: f64,
}

fn filter(form: &Form) -> ReportFilter {
    ReportFilter { from: form.given("from"), to: form.given("to"), group: form.given("group") }
}

async fn show(visit: Visit, Path(topic): Path<Topic>, mut form: Form) -> Reply {
    let (filter, mut report) = (filter(&form), None);
    let query = serde_urlencoded::to_string([("from", &filter.from), ("to", &filter.to), ("group", &filter.group)])
        .unwrap_or_default();
    match reports::make(&visit.app, &visit.actor, topic, &filter, Some(MOST_ROWS as i64 + 1)).await {
        Ok(made) => {
            form.set("from", &made.from);
            form.set("to", &made.to);
            report = Some(made);
        }
        Err(error) => form = form.refused(error)?,
    }
    form.page(topic.title(), Page { form: &form, times: visit.times(), topic, report, query })
}

async fn export(Visit { app, actor }: Visit, Path(topic): Path<Topic>, form: Form) -> Reply {
    Ok(crate::download::report(&reports::make(&app, &actor, topic, &filter(&form), None).await?)?)
}

impl Page<'_> {
    fn charts(&self, table: &Table) -> Vec<Chart> {
        let show = |cell: &Cell| cell.show(self.times.zone);
        let chart = |&(column, against): &(usize, Option<usize>)| {
            let values =
                |row: &[Cell]| [Some(column), against].map(|at| at.and_then(|at| row[at].value()).unwrap_or(0.0));
            let rows = table.rows.iter().filter(|row| values(row) != [0.0; 2]).take(MOST_BARS).collect_vec();
            let most = rows.iter().flat_map(|row| values(row)).reduce(f64::max)?;
            let bar = |row: &Vec<Cell>| {
                let [length, of] = values(row).map(|value| value * 100.0 / most);
                let label = row.iter().take_while(|cell| matches!(cell, Cell::Text(_))).map(show).join(" · ");
                let text = [Some(column), against.filter(|_| of > 0.0)]
                    .into_iter()
                    .flatten()
                    .map(|at| show(&row[at]))
                    .join(" / ");
                Bar { label, text, length, against: of }
            };
            Some(Chart {
                title: table.columns[column].1,
                against: against.map(|at| table.columns[at].1),
                bars: rows.into_iter().map(bar).collect(),
            })
        };
        table.charts.iter().filter_map(chart).collect()
    }

    fn is_figure(table: &Table, column: &usize) -> bool {
        table.rows.first().is_some_and(|row| matches!(row[*column], Cell::Number(_)))
    }
}
