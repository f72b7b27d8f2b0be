//! What a form shows beside itself while it is filled in.

use super::assess::Assessment;
use super::check::{self};
use super::examine::{Examined, Examiner};
use super::filing::{endorses, require_may_choose};
use super::request::{self};
use super::{RequestInput, steps};
use crate::access::Actor;
use crate::app::App;
use crate::error::Result;
use crate::policy::Parties;
use crate::values::{Office, Problems, RequestId};

pub struct Preview {
    pub assessment: Assessment,
    /// Each step, and the names of those who can take it. With none, it takes effect at once.
    pub deciders: Vec<(Office, Vec<String>)>,
}

pub async fn preview(app: &App, actor: &Actor, input: &RequestInput, editing: Option<RequestId>) -> Result<Preview> {
    let db = &mut *app.db.acquire().await?;
    let old = match editing {
        Some(id) => Some(request::find(db, actor, id, app.now()).await?),
        None => None,
    };
    let subject = &check::subject(db, app, actor, input).await?;
    require_may_choose(actor, subject, old.as_ref())?;
    let mut problems = Problems::default();
    let examined = Examiner { app, actor, subject, old: old.as_ref() }.examine(db, input, false, &mut problems).await?;
    let Examined { terms, mut assessment, offices, provisions, .. } = problems.finish(examined)?;
    assessment.warnings.extend(provisions.in_words());

    let parties = Parties {
        filed_by: actor.id,
        amended_by: None,
        owner: subject.owner.id,
        holder: None,
        named: terms.ask.users(),
    };
    let mut deciders = Vec::new();
    for office in offices.into_iter().filter(|office| !endorses(actor, office)).collect::<Vec<_>>() {
        let names =
            steps::deciders(db, app, &parties, &office, false).await?.into_iter().map(|holder| holder.name).collect();
        deciders.push((office, names));
    }
    Ok(Preview { assessment, deciders })
}
