//! Every list as CSV. An export holds what the caller could page through, and streams.

use chrono_tz::Tz;
use futures_util::{Stream, StreamExt, stream};
use itertools::Itertools;
use serde::Deserialize;

use crate::access::Actor;
use crate::app::App;
use crate::error::{Error, Result};
use crate::grants::{control, tasks};
use crate::people::groups;
use crate::requests::{self, Filter, Request, ReviewFilter};
use crate::shares::{self, Selection};
use crate::values::text::{self, word};
use crate::values::{Listing, PAGE_SIZE, Time, time};
use crate::{audit, roster};

const REQUESTS_AT_ONCE: i64 = 500;

#[derive(Clone, Copy, Deserialize, serde::Serialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum List {
    Roster,
    Groups,
    Shares,
    Requests,
    Review,
    Tasks,
    Differences,
    Audit,
}

impl List {
    fn header(self) -> Vec<&'static str> {
        let names = match self {
            Self::Roster => return roster::COLUMNS.into(),
            Self::Groups => "name members supervisors",
            Self::Shares => {
                "name group cluster account qos parent members priority_factor entitlement entitlement_checked_on ceiling per_member budget spent starts_at ends_at"
            }
            Self::Requests | Self::Review => {
                "id kind state title share group owner filed_by filed_at starts_at ends_at grant sync reason answers"
            }
            Self::Tasks => "cluster title due_at commands",
            Self::Differences => "cluster what status since wanted observed detail",
            Self::Audit => "at actor request summary note",
        };
        names.split(' ').collect()
    }
}

fn text_of(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

pub fn moment(time: Option<Time>, zone: Tz) -> String {
    text_of(
        time.filter(|time| *time != time::NEVER).map(|time| time.with_timezone(&zone).format("%Y-%m-%d %H:%M:%S%:z")),
    )
}

fn request_row(request: Request, zone: Tz) -> Vec<String> {
    let status = request.grant.as_ref().map(|grant| grant.status);
    let asked = request.terms().map_or((None, None), |terms| (terms.starts_at, Some(terms.ends_at)));
    let (starts_at, ends_at) =
        status.map_or(asked, |status| (Some(status.window.starts_at), Some(status.window.ends_at)));
    let answers = request
        .answers
        .iter()
        .filter(|answer| !answer.text.is_empty())
        .map(|answer| format!("{} {}", answer.question.label, answer.text))
        .join("\n");
    vec![
        request.id.to_string(),
        word(request.kind),
        word(request.state),
        request.title,
        request.share.name.to_string(),
        request.share.group,
        request.owner.login.to_string(),
        request.filer_login.to_string(),
        moment(Some(request.created_at), zone),
        moment(starts_at, zone),
        moment(ends_at, zone),
        text_of(status.map(|status| word(status.state))),
        text_of(status.map(|status| word(status.sync))),
        request.reason,
        answers,
    ]
}

async fn page(app: &App, actor: &Actor, list: List, filter: &Filter, cursor: &str) -> Result<Listing<Vec<String>>> {
    let (search, zone) = (text::given(&filter.q).unwrap_or_default(), actor.zone);
    let at = |time| moment(Some(time), zone);
    Ok(match list {
        List::Roster => roster::page(&app.db, actor, cursor).await?.map(Vec::from),
        List::Groups => groups::list(app, actor, search, cursor)
            .await?
            .map(|group| vec![group.name, group.members.to_string(), group.supervisors.join(", ")]),
        List::Shares => shares::list(app, actor, Selection::All { search, cursor }).await?.map(|share| {
            vec![
                share.name.to_string(),
                share.group,
                share.cluster.to_string(),
                share.account.to_string(),
                text_of(share.qos),
                text_of(share.parent),
                share.member_count.to_string(),
                text_of(share.priority_factor),
                share.entitlement.to_string(),
                text_of(share.entitlement_checked_on),
                share.ceiling.to_string(),
                share.per_member.to_string(),
                share.budget.to_string(),
                text_of(share.spent.map(|spent| spent.rounded())),
                moment(share.starts_at, zone),
                moment(share.ends_at, zone),
            ]
        }),
        List::Requests => {
            requests::list(app, actor, &Filter { cursor: cursor.parse().ok(), ..filter.clone() }, REQUESTS_AT_ONCE)
                .await?
                .map(|request| request_row(request, zone))
        }
        List::Review => {
            let filter = ReviewFilter { kind: filter.kind, group: filter.group.clone(), cursor: cursor.parse().ok() };
            requests::review(app, actor, &filter, PAGE_SIZE).await?.requests.map(|request| request_row(request, zone))
        }
        List::Tasks => {
            let items = tasks::all(app, actor).await?;
            Listing::whole(items).map(|task| vec![task.cluster, task.title, at(task.due_at), task.commands.join("\n")])
        }
        List::Differences => control::differences(app, actor, cursor.parse().ok()).await?.map(|found| {
            vec![
                found.cluster,
                found.what,
                word(found.status),
                at(found.since),
                found.wanted,
                found.observed,
                text_of(found.detail),
            ]
        }),
        List::Audit => audit::list(&app.db, actor, search, cursor.parse().ok())
            .await?
            .map(|event| vec![at(event.at), event.actor, text_of(event.request), event.summary, event.note]),
    })
}

/// The mark makes Excel read it as UTF-8.
pub fn whole<S: AsRef<str>>(header: Vec<&str>, rows: &[Vec<S>]) -> Result<Vec<u8>> {
    Ok(["\u{feff}".as_bytes(), &encode(&[header])?, &encode(rows)?].concat())
}

fn encode<S: AsRef<str>>(rows: &[Vec<S>]) -> Result<Vec<u8>> {
    let mut writer = csv::WriterBuilder::new()
        .terminator(csv::Terminator::CRLF)
        .quote_style(csv::QuoteStyle::NonNumeric)
        .from_writer(Vec::new());
    rows.iter()
        .try_for_each(|row| writer.write_record(row.iter().map(|cell| text::guard_cell(cell.as_ref()))))
        .map_err(anyhow::Error::from)?;
    writer.into_inner().map_err(|error| Error::Internal(error.into_error().into()))
}

/// A refusal comes at once, and not inside the stream.
pub async fn csv(
    app: App,
    actor: Actor,
    list: List,
    filter: Filter,
) -> Result<impl Stream<Item = Result<Vec<u8>>> + Send> {
    let first = page(&app, &actor, list, &filter, "").await?;
    let start = whole(list.header(), &first.items)?;
    let rest = stream::try_unfold((app, actor, filter, first.next), move |(app, actor, filter, cursor)| async move {
        let Some(cursor) = cursor else { return Ok(None) };
        let next = page(&app, &actor, list, &filter, &cursor).await?;
        Ok(Some((encode(&next.items)?, (app, actor, filter, next.next))))
    });
    Ok(stream::iter([Ok(start)]).chain(rest))
}
