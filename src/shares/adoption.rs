//! Taking over a cluster's accounts as they are. Each becomes a group with one share, and the scheduler gets no write.

use std::collections::{BTreeSet, HashSet};

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::PgConnection;

use crate::access::Actor;
use crate::app::App;
use crate::audit::Entry;
use crate::error::{Error, Result};
use crate::grants::{self, seen};
use crate::scheduler::Account;
use crate::values::text::{self, count, list};
use crate::values::{Amounts, AmountsInput, Name, Resource};

/// An account that no share has yet, as the share that it would become.
#[derive(Serialize)]
pub struct Offer {
    pub account: Name,
    pub parent: Option<Name>,
    pub members: Vec<Name>,
    #[serde(serialize_with = "as_input")]
    pub ceiling: Amounts,
    /// The limits that all of its members have alike.
    #[serde(serialize_with = "as_input")]
    pub per_member: Amounts,
    pub fair_share: Option<u64>,
    /// What stays the scheduler's own.
    pub left_alone: Vec<String>,
}

fn as_input<S: serde::Serializer>(amounts: &Amounts, serializer: S) -> Result<S::Ok, S::Error> {
    AmountsInput::from(amounts).serialize(serializer)
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Adoption {
    pub accounts: Vec<String>,
    /// New people get the address LOGIN@ this. A login with an @ is taken as its own address.
    pub email_domain: String,
    pub members_from_scheduler: bool,
}

#[derive(Serialize)]
pub struct Adopted {
    pub shares: usize,
    pub new_users: usize,
}

/// `taken` are the logins that Berth cannot give a user.
fn offer(name: &Name, account: &Account, taken: &HashSet<Name>) -> Offer {
    let is_usable = |login: &Name| Name::identifier(login).as_ref() == Ok(login) && !taken.contains(login);
    let (members, others): (Vec<_>, Vec<_>) =
        account.members.iter().partition(|(login, seats)| is_usable(login) && !seats.iter().all(|seat| seat.blocked));
    let seats = members.iter().flat_map(|(_, seats)| *seats).collect_vec();
    // A share's memory is in whole GiB.
    let fits = |(resource, amount): &(&Resource, u64)| **resource != Resource::Memory || amount % 1024 == 0;
    let owned = |(resource, amount): (&Resource, u64)| (resource.clone(), amount);
    let ceiling: Amounts = account.limits.ceiling.iter().filter(fits).map(owned).collect();
    let is_common =
        |(resource, amount): &(&Resource, u64)| seats.iter().all(|seat| seat.limits.get(resource) == Some(*amount));
    // One person's own limit says nothing about the next member's, and one on all their jobs is no share's.
    let first = seats.first().filter(|seat| members.len() > 1 && !seat.is_person_wide);
    let per_member: Amounts =
        first.iter().flat_map(|seat| seat.limits.iter()).filter(fits).filter(is_common).map(owned).collect();

    let left_alone = [
        (!others.is_empty()).then(|| {
            format!(
                "members who are blocked or whose login cannot be used ({})",
                text::excerpt(&list(others.iter().map(|(login, _)| login)), 80)
            )
        }),
        (ceiling != account.limits.ceiling).then(|| "a memory ceiling that is not in whole GiB".into()),
        seats.iter().any(|seat| seat.limits != per_member).then(|| "members' own limits".into()),
        (!account.limits.per_member.is_empty()).then(|| format!("{} per member", account.limits.per_member)),
        (account.limits.ceiling_in_force() != account.limits.ceiling)
            .then(|| "the ceiling that every account has".into()),
        account.limits.priority.map(|priority| format!("priority {priority}")),
    ];
    Offer {
        account: name.clone(),
        parent: account.parent.clone().filter(|parent| *parent != Name::root()),
        members: members.into_iter().map(|(login, _)| login.clone()).collect(),
        ceiling,
        per_member,
        fair_share: account.limits.fair_share.filter(|weight| *weight > 1),
        left_alone: left_alone.into_iter().flatten().collect(),
    }
}

async fn load_offers(db: &mut PgConnection, cluster: &str) -> Result<Vec<Offer>> {
    if !seen::is_read(&mut *db, cluster).await? {
        return Err(Error::conflict(format!("Berth has not been able to read the accounts of {cluster} yet.")));
    }
    let known = sqlx::query!(
        r#"SELECT ARRAY(SELECT carrier FROM seen_carriers WHERE cluster = $1 AND carrier <> 'root'
                        EXCEPT SELECT account FROM shares WHERE cluster = $1) AS "free!",
                  ARRAY(SELECT login FROM users u WHERE login <> cluster_login AND NOT EXISTS (SELECT FROM users WHERE cluster_login = u.login)) AS "taken!: Vec<Name>""#,
        cluster
    );
    let known = known.fetch_one(&mut *db).await?;
    let seen = seen::carriers(&mut *db, cluster, &known.free, None).await?;
    let own = grants::facts(db, cluster).await?.into_iter().flat_map(|facts| facts.service_logins);
    let taken = known.taken.into_iter().chain(own).chain([Name::root()]).collect();
    let free = known.free.iter().filter_map(|name| seen.accounts.get_key_value(&**name));
    let free = free.filter(|(name, _)| Name::identifier(name).as_ref() == Ok(name));
    // Each account after its parent.
    let in_tree_order = free.sorted_by_cached_key(|(name, _)| {
        seen.chain(name).map(|(name, _)| name).collect_vec().into_iter().rev().collect_vec()
    });
    Ok(in_tree_order.map(|(name, account)| offer(name, account, &taken)).collect())
}

pub async fn offers(app: &App, actor: &Actor, cluster: &str) -> Result<Vec<Offer>> {
    actor.require_admin()?;
    app.find_cluster(cluster)?;
    grants::Lane::Accounts.refresh(app).await?;
    load_offers(&mut *app.db.acquire().await?, cluster).await
}

/// All or nothing. Nobody is mailed: the new people get in by asking for a password link.
pub async fn adopt(app: &App, actor: &Actor, cluster: &str, adoption: &Adoption) -> Result<Adopted> {
    actor.require_admin()?;
    app.find_cluster(cluster)?;
    let mut tx = grants::change_members(app).await?;
    let mut offers = load_offers(&mut tx, cluster).await?;
    let chosen: BTreeSet<String> = adoption.accounts.iter().map(|account| account.trim().to_lowercase()).collect();
    offers.retain(|offer| chosen.contains(&*offer.account));
    if let Some(gone) = chosen.iter().find(|name| !offers.iter().any(|offer| *offer.account == ***name)) {
        return Err(Error::invalid(
            "accounts",
            format!("{} is not on {cluster}, or is a share already.", text::excerpt(gone, 64)),
        ));
    }
    if offers.is_empty() {
        return Err(Error::invalid("accounts", "Tick at least one account."));
    }

    let logins = offers.iter().flat_map(|offer| &offer.members).map(|login| &**login).unique().collect_vec();
    let unknown = sqlx::query_scalar!(
        r#"SELECT unnest($1::text[]) AS "login!" EXCEPT SELECT cluster_login FROM users"#,
        &logins as _
    );
    let (unknown, domain) = (unknown.fetch_all(&mut *tx).await?, adoption.email_domain.trim().trim_start_matches('@'));
    let address = |login: &String| {
        let own = login.parse::<lettre::Address>().ok().filter(|address| address.domain().contains('.'));
        own.or_else(|| format!("{}@{domain}", login.split('@').next().unwrap_or_default()).parse().ok())
            .map(|address| address.to_string())
    };
    let emails: Option<Vec<String>> = unknown.iter().map(address).collect();
    let emails = emails.ok_or_else(|| {
        Error::invalid("email_domain", "Enter the domain of the new people's addresses, like example.edu.")
    })?;
    sqlx::query!(
        "INSERT INTO users (login, cluster_login, name, email, folded)
         SELECT login, login, login, email, lower(login || ' ' || email) FROM unnest($1::text[], $2::text[]) AS new (login, email) ORDER BY login",
        &unknown,
        &emails,
    )
    .execute(&mut *tx)
    .await?;

    let rows = offers.iter().map(|offer| {
        json!({"account": offer.account, "ceiling": offer.ceiling, "per_member": offer.per_member, "fair_share": offer.fair_share, "members": offer.members})
    });
    // Share names are unique across clusters, so a second cluster's may need its name.
    sqlx::query!(
        "WITH offer AS (SELECT * FROM jsonb_to_recordset($2) AS o(account text, ceiling jsonb, per_member jsonb, fair_share bigint, members text[])),
              grouped AS (INSERT INTO groups (name, folded) SELECT account, account FROM offer
                          ON CONFLICT (folded) DO UPDATE SET name = groups.name RETURNING id, folded),
              shared AS (INSERT INTO shares (name, cluster, group_id, account, ceiling, per_member, fair_share, members_from_scheduler, adopting)
                         SELECT CASE WHEN account IN (SELECT name FROM shares) THEN left(account, 40) || '.' || lower(left($1, 23)) ELSE account END,
                                $1, g.id, account, ceiling, per_member, fair_share, $3, true
                         FROM offer JOIN grouped g ON g.folded = account RETURNING id, group_id, account),
              seat AS (SELECT s.id AS share_id, s.group_id, u.id AS user_id
                       FROM shared s JOIN offer USING (account), unnest(members) member JOIN users u ON u.cluster_login = member),
              joined AS (INSERT INTO group_members SELECT group_id, user_id, 'member' FROM seat ON CONFLICT DO NOTHING)
         INSERT INTO share_members SELECT * FROM seat",
        cluster,
        serde_json::Value::from_iter(rows),
        adoption.members_from_scheduler,
    )
    .execute(&mut *tx)
    .await?;
    sqlx::query!(
        "UPDATE shares s SET parent_id = p.id FROM seen_carriers a JOIN shares p ON (p.cluster, p.carrier) = (a.cluster, a.parent)
         WHERE s.cluster = $1 AND s.parent_id IS NULL AND (a.cluster, a.carrier) = ($1, s.carrier)
         AND (s.adopting OR p.adopting) AND s.priority_factor IS NULL",
        cluster,
    )
    .execute(&mut *tx)
    .await?;

    let adopted = Adopted { shares: offers.len(), new_users: unknown.len() };
    let summary = format!(
        "adopted {} of {cluster}, with {}",
        count(adopted.shares as u64, "account"),
        count(adopted.new_users as u64, "new user")
    );
    Entry::change(actor, summary).note(list(&chosen)).write(&mut tx, app.now()).await?;
    grants::commit_members(tx, app).await?;
    Ok(adopted)
}
