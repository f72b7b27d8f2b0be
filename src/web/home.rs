//! Home: what waits for me, what I hold, and my shares.

use askama::Template;

use super::frame::{Reply, page};
use super::parts::{RequestRows, Times};
use super::requests::KindCards;
use super::session::Visit;
use super::shares::ShareCards;
use crate::access::Actor;
use crate::grants::control;
use crate::requests::{self, Mine, Review, ReviewFilter};
use crate::shares::{self, Selection, Share};
use crate::values::RequestState;

const MOST_TO_REVIEW: i64 = 5;

#[derive(Template)]
#[template(path = "home.html")]
struct Home<'a> {
    actor: &'a Actor,
    times: Times,
    review: Option<Review<requests::Summary>>,
    restriction: super::queue::RestrictionNote,
    mine: Mine,
    shares: Vec<Share>,
    troubled_clusters: Vec<String>,
    delayed_mail: i64,
    due_tasks: i64,
    asking_to_join: usize,
    /// The site has no share yet, and this admin has to set it up.
    is_new_site: bool,
    lacks_supervisors: bool,
    has_cluster: bool,
}

pub async fn show(visit: Visit) -> Reply {
    let Visit { app, actor } = &visit;
    let mut home = Home {
        actor,
        times: visit.times(),
        review: None,
        restriction: super::queue::RestrictionNote::load(&visit).await?,
        mine: requests::mine(app, actor).await?,
        shares: shares::list(app, actor, Selection::Mine).await?.items,
        troubled_clusters: Vec::new(),
        delayed_mail: 0,
        due_tasks: 0,
        asking_to_join: 0,
        is_new_site: false,
        lacks_supervisors: false,
        has_cluster: !app.clusters.is_empty(),
    };
    if actor.is_approver() {
        home.asking_to_join =
            crate::people::joining::list(app, actor).await?.iter().filter(|asked| *asked.login != *actor.login).count();
        home.review = Some(requests::review(app, actor, &ReviewFilter::default(), MOST_TO_REVIEW).await?);
    }
    if actor.is_admin() {
        home.troubled_clusters = control::needs_attention(app, actor).await?;
        home.delayed_mail = crate::notify::health(&app.db, actor).await?.delayed;
        home.due_tasks = crate::grants::tasks::count_due(app, actor).await?;
        home.is_new_site = !shares::exist(app).await?;
        home.lacks_supervisors = !home.is_new_site && crate::people::groups::lack_supervisors(app).await?;
    }
    page("Home", home)
}
