//! A grant must deliver: the limit that binds is the lowest along the chain, so those above are raised with it.

use sqlx::PgConnection;

use super::assess::{Assessment, Assessor, LimitChange, Reader};
use super::check::Subject;
use crate::capacity;
use crate::error::{Error, Result};
use crate::grants::chain::{Chain, Limits, Raise};
use crate::values::text::list;
use crate::values::{Amounts, Link, Problems, Resource, Scope, Window, time};

impl Assessor<'_> {
    pub(super) fn exception(
        &self,
        chain: &Chain,
        scope: Scope,
        amounts: &Amounts,
        window: Window,
        found: &mut Assessment,
    ) -> Result<()> {
        let (limits, mut problems) = (chain.limits(scope), Problems::default());
        let per_person = self.cluster()?.settings.per_person.as_ref().filter(|_| scope == Scope::PerMember);
        let is_raised = |(resource, asked): &(&Resource, u64)| {
            limits.standing.get(resource).is_some_and(|standing| standing < *asked)
        };
        let raised: Amounts =
            amounts.iter().filter(is_raised).map(|(resource, asked)| (resource.clone(), asked)).collect();
        for (resource, asked) in amounts.iter() {
            let refusal = match (limits.standing.get(resource), per_person.filter(|_| *resource == Resource::Jobs)) {
                (_, Some(limit)) => format!(
                    "The cluster allows each person {} jobs across all shares, and no exception lifts that.",
                    limit.jobs
                ),
                (None, _) => {
                    format!("There is no {} on {} here, so there is nothing to raise.", scope.noun(), resource.noun())
                }
                (Some(standing), _) if asked < standing || raised.is_empty() => {
                    format!("Enter the new total, which must be above the present {}.", resource.quantity(standing))
                }
                (Some(standing), _) => {
                    found.changes.push(LimitChange { resource: resource.clone(), standing, asked });
                    continue;
                }
            };
            problems.add(&format!("{}.{}", scope.field(), resource.field()), refusal);
        }
        problems.finish(Some(()))?;

        found.steps.raise(chain, limits, scope, amounts, window);
        for above in chain.above(scope) {
            self.link(
                chain,
                (above, Scope::Ceiling),
                &raised,
                window,
                |resource| format!("{}.{}", scope.field(), resource.field()),
                found,
            )?;
        }
        let overlapping = limits.raises.iter().filter(|raise| raise.window.overlaps(&window));
        found.warnings.extend(overlapping.map(|raise| {
            let until = time::show_end(raise.window.ends_at, self.zone);
            format!(
                "Another exception allows {} until {until}. Where they overlap, the highest applies.",
                raise.amounts
            )
        }));
        let affected = match scope {
            Scope::Ceiling => format!("Everyone in {}", self.subject.share.name),
            Scope::PerMember => format!("Only {}", self.subject.owner.name),
        };
        found.fact("Applies to", affected);
        let asked = Raise { request: None, amounts: amounts.clone(), window };
        found.limits = Some(limits.raised_by(asked));
        found.size = amounts.clone();
        Ok(())
    }

    /// Warns of one that asks for more than there is, or for what another request already does.
    pub(super) async fn doubt_exception(
        &self,
        db: &mut PgConnection,
        scope: Scope,
        amounts: &Amounts,
        window: Window,
        found: &mut Assessment,
    ) -> Result<()> {
        let Subject { share, owner, .. } = self.subject;
        let occupancy = capacity::load(db, self.app, &share.cluster).await?;
        for (resource, asked) in amounts.iter() {
            let all: u64 = occupancy.nodes.iter().filter_map(|node| node.hardware.get(resource)).sum();
            if (1..asked).contains(&all) {
                found.warnings.push(format!(
                    "All of {} has only {}.",
                    share.cluster,
                    resource.quantity(resource.rounded(all))
                ));
            }
        }
        let others = sqlx::query_scalar!(
            "SELECT title FROM requests WHERE share_id = $1 AND state IN ('awaiting_supervisor', 'awaiting_admin') AND kind = 'exception' AND id <> $2
                 AND terms #>> '{ask,scope}' = $3 AND ($3 = 'ceiling' OR owner_id = $4) AND ends_at > $5 AND coalesce(starts_at, $5) < $6 LIMIT 3",
            share.id as _,
            self.request.map_or(0, |request| request.id.0),
            scope.field(),
            owner.id.0,
            window.starts_at,
            window.ends_at,
        );
        let others = others.fetch_all(db).await?;
        found.warnings.extend((!others.is_empty()).then(|| match self.reader {
            Reader::Anyone => "Another exception for that time is still to be decided.".into(),
            Reader::Filer | Reader::InGroup | Reader::ReadsAll => {
                format!("Also asked for at that time, and still to be decided: {}.", others.join("; "))
            }
        }));
        Ok(())
    }

    /// A reservation lifts no limit. With `raise`, those that would keep it from being filled are linked to it.
    pub(super) fn fill_reservation(
        &self,
        chain: &Chain,
        raise: bool,
        window: Window,
        found: &mut Assessment,
    ) -> Result<()> {
        let hardware = found.size.clone();
        let all = [(&chain.member, Scope::PerMember)]
            .into_iter()
            .chain(chain.ceilings.iter().map(|limits| (limits, Scope::Ceiling)));
        for (limits, scope) in all {
            let short = limits.short_of(&hardware, window);
            found.offers_link |= !short.is_empty();
            if raise {
                self.link(chain, (limits, scope), &hardware, window, |_| "raise_limits".into(), found)?;
            } else if !short.is_empty() {
                let which = if scope == Scope::Ceiling {
                    format!("the ceiling of {}", limits.name)
                } else {
                    "each member's limit".into()
                };
                let allowed = list(
                    short.0.keys().filter_map(|resource| Some(resource.quantity(limits.lowest(resource, window)?))),
                );
                found
                    .warnings
                    .push(format!("A reservation lifts no limit. These nodes hold {short}, but {which} is {allowed}."));
            }
        }
        Ok(())
    }

    /// Raises `limits` as well, where they would stop `wanted`.
    fn link(
        &self,
        chain: &Chain,
        (limits, scope): (&Limits, Scope),
        wanted: &Amounts,
        window: Window,
        field: impl Fn(&Resource) -> String,
        found: &mut Assessment,
    ) -> Result<()> {
        let amounts = limits.short_of(wanted, window);
        let Some(resource) = amounts.0.keys().next() else { return Ok(()) };
        let Some(share) = &limits.share else {
            let limit = resource.quantity(limits.lowest(resource, window).unwrap_or(0));
            let message = format!(
                "The ceiling of the account {}, {limit}, would still bind, and Berth does not manage it. Ask for no more than that.",
                limits.name
            );
            return Err(Error::invalid(&field(resource), message));
        };
        found.steps.raise(chain, limits, scope, &amounts, window);
        let link = Link { share: share.name.clone(), scope, amounts };
        found.fact("Also raises", link.to_string());
        found.links.push((link, share.group.clone()));
        Ok(())
    }
}
