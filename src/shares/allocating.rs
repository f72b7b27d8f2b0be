//! Carrying out an allocation: it makes or changes a share, exactly as an admin's edit would.

use sqlx::PgConnection;

use super::{Share, ShareInput, editing, share, upkeep};
use crate::access::Actor;
use crate::app::App;
use crate::error::{Error, Result};
use crate::policy::Span;
use crate::values::{Action, Allocation, Budget, Name, Terms, Typed, time};

#[derive(Clone, Copy)]
pub struct Allocated<'a> {
    pub share: &'a Name,
    pub cluster: &'a Name,
    pub group: &'a str,
    pub allocation: &'a Allocation,
    pub terms: &'a Terms,
    /// How long before the share's end to remind, if the site has a rule on that.
    pub remind: Option<&'a [Span]>,
}

/// Gives the share as it is then, and what has changed. The caller has checked that this is approved, or rolls it back.
pub async fn allocate(db: &mut PgConnection, app: &App, allocated: Allocated<'_>) -> Result<(Share, Vec<String>)> {
    let (Allocated { allocation, terms, .. }, berth) = (allocated, Actor::console(app.zone()));
    let (share, changes) = match allocation.action {
        Action::New => {
            let blank = ShareInput {
                name: Some(allocated.share.to_string()),
                cluster: Some(allocated.cluster.to_string()),
                group: Some(allocated.group.into()),
                starts_at: Some(time::exact(terms.window(app.now()).starts_at)),
                ..ShareInput::default()
            };
            (editing::create_in(db, app, &berth, with(blank, Budget::default(), allocation, terms)?).await?, Vec::new())
        }
        _ => {
            let old = share::find(db, &berth, allocated.share).await?;
            if allocation.action == Action::Renew && old.ends_at.is_none_or(|end| terms.ends_at <= end) {
                let later = |end| {
                    format!(
                        "The share runs until {} already, and a renewal has to end later.",
                        time::show_end(end, app.zone())
                    )
                };
                return Err(Error::invalid(
                    "ends_at",
                    old.ends_at.map_or("This share has no end, so there is nothing to renew.".into(), later),
                ));
            }
            editing::update_in(db, app, &berth, allocated.share, |input| with(input, *old.budget, allocation, terms))
                .await?
        }
    };
    if allocated.remind.is_some() {
        let times = upkeep::reminders(app, share.ends_at, allocated.remind);
        sqlx::query!("UPDATE shares SET remind_at = $2 WHERE id = $1", share.id.0, &times).execute(db).await?;
    }
    Ok((share, changes))
}

fn with(mut input: ShareInput, budget: Budget, allocation: &Allocation, terms: &Terms) -> Result<ShareInput> {
    let name = |name: &Option<Name>| name.as_ref().map(Name::to_string);
    input.account = name(&allocation.account).or(input.account);
    input.qos = name(&allocation.qos).or(input.qos);
    input.parent = name(&allocation.parent).or(input.parent);
    input.priority_factor = allocation.priority_factor.map(Typed::of).or(input.priority_factor);
    for (set, amounts) in &allocation.amounts {
        amounts.iter().for_each(|(resource, amount)| input.amounts(*set).set(resource, *amount));
    }
    input.members.retain(|login| !allocation.leaving.iter().any(|leaver| **leaver == **login));
    input.members.extend(allocation.users.iter().map(Name::to_string));
    if !terms.is_permanent() {
        input.ends_at = Some(time::exact(terms.ends_at));
    }

    let total = |index: usize| match (budget.parts()[index], allocation.budget.parts()[index].2) {
        ((field, unit, None), Some(_)) if allocation.action.adds_budget() => Err(Error::invalid(
            &format!("budget.{field}"),
            format!("This share's {unit} are not limited, so there is nothing to add to."),
        )),
        ((.., Some(old)), Some(more)) if allocation.action.adds_budget() => Ok(Some(old + more)),
        ((.., old), new) => Ok(new.or(old)),
    };
    input.budget = Some(Budget { core_hours: total(0)?, gpu_hours: total(1)? }.into());
    Ok(input)
}
