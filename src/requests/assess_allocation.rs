//! An allocation is assessed by carrying it out and rolling that back, so it is held to all that an admin's edit is.

use sqlx::{Connection, PgConnection};

use super::assess::{Assessment, Assessor};
use crate::error::{Error, Result};
use crate::shares::{self, Allocated};
use crate::values::text::list;
use crate::values::{Action, Allocation, Hours, Terms};

impl Assessor<'_> {
    pub(super) async fn allocation(
        &self,
        db: &mut PgConnection,
        allocation: &Allocation,
        terms: &Terms,
        found: &mut Assessment,
    ) -> Result<()> {
        let on = &self.subject.share;
        let strangers = sqlx::query_scalar!(
            r#"SELECT unnest($1::text[]) AS "login!" EXCEPT SELECT u.login FROM group_members m JOIN users u ON u.id = m.user_id WHERE m.group_id = $2"#,
            &allocation.users as _,
            on.group_id.0,
        );
        let strangers = strangers.fetch_all(&mut *db).await?;
        if !strangers.is_empty() {
            return Err(Error::invalid(
                "add_members",
                format!("Only people in {} can join its shares. Leave out {}.", on.group, list(strangers)),
            ));
        }

        let mut trial = db.begin().await?;
        let allocated =
            Allocated { share: &on.name, cluster: &on.cluster, group: &on.group, allocation, terms, remind: None };
        let (share, changes) = match shares::allocate(&mut trial, self.app, allocated).await {
            Ok(done) => done,
            Err(error) => {
                trial.rollback().await?;
                return Err(error.moving_field("name", "share").moving_field("members", "add_members"));
            }
        };
        let differences = match self.with_commands {
            true => found.steps.share(&mut trial, self.app, self.cluster()?, &share.account).await?,
            false => Vec::new(),
        };
        trial.rollback().await?;

        for mover in shares::movers(db, &share, &allocation.users).await? {
            let ending = if share.ends_at.is_some() { ", and is not put back when this share ends" } else { "" };
            let from = if mover.group_id == on.group_id { &mover.from } else { "another group's share" };
            found.warnings.push(format!("{} leaves {from}, which is on the same account{ending}.", mover.login));
            found.needs_admin |= mover.group_id != on.group_id;
        }
        found.facts.extend(
            changes
                .iter()
                .filter_map(|change| change.split_once(": "))
                .map(|(label, change)| (label.into(), change.into())),
        );
        if allocation.action == Action::New {
            found.fact(
                "Carried by",
                share.qos.as_ref().map_or(format!("The account {}", share.account), |qos| {
                    format!("The QOS {qos}, on the account {}", share.account)
                }),
            );
            if share.seen.is_some() {
                found.needs_admin = true;
                found
                    .warnings
                    .push("The scheduler has this account or QOS already, and the share would take it over.".into());
                found.warnings.extend(differences);
            }
        }
        // By its largest amount, and a lifted limit counts as more than any.
        for (resource, amount) in allocation.amounts.values().flatten() {
            let size = found.size.0.entry(resource.clone()).or_default();
            *size = amount.unwrap_or(u64::MAX).max(*size);
        }
        let [core_hours, gpu_hours] = allocation.budget.parts().map(|(.., hours)| hours.unwrap_or(0) as f64);
        found.hours = Hours { core_hours, gpu_hours };
        Ok(())
    }
}
