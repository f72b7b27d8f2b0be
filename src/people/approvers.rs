//! The people who can act for an office now.

use sqlx::PgConnection;
use sqlx::types::Json;

use crate::access::{Approver, GroupRole, Mandate, SiteRole};
use crate::app::App;
use crate::error::Result;
use crate::values::{Office, UserId};

pub struct Holder {
    pub id: UserId,
    pub login: String,
    pub name: String,
    pub mandate: Mandate,
}

/// A person's own, then those of the approvers whom they stand in for.
pub(super) async fn mandates(app: &App, own: &Approver, standing_in_for: &[i64]) -> Result<Vec<Mandate>> {
    let mut all: Vec<_> =
        offices(app, own).into_iter().map(|office| Mandate { office, standing_in_for: None }).collect();
    if standing_in_for.is_empty() {
        return Ok(all);
    }
    let away = sqlx::query_scalar!(
        r#"SELECT jsonb_build_object('id', id, 'login', login, 'name', name, 'site_role', site_role, 'groups',
                      ARRAY(SELECT jsonb_build_array(group_id, role) FROM group_members WHERE user_id = id)) AS "approver!: Json<Approver>"
           FROM users WHERE id = ANY($1) AND active"#,
        standing_in_for,
    );
    for Json(away) in away.fetch_all(&app.db).await? {
        all.extend(
            offices(app, &away).into_iter().map(|office| Mandate { office, standing_in_for: Some(away.clone()) }),
        );
    }
    Ok(all)
}

fn offices(app: &App, person: &Approver) -> Vec<Office> {
    let in_groups = person.groups.iter().filter_map(|(group, role)| match role {
        GroupRole::Supervisor => Some(Office::Supervisor(*group)),
        GroupRole::ItAdmin => Some(Office::ItAdmin(*group)),
        GroupRole::Member => None,
    });
    let committees = app.config.policy.committees_of(&person.login).map(|name| Office::Committee(name.clone()));
    let offices = in_groups.chain(committees).chain((person.site_role == SiteRole::Admin).then_some(Office::Admin));
    offices.filter(|_| person.site_role != SiteRole::Auditor).collect()
}

/// Its own holders by name, then their stand-ins.
pub async fn of(db: &mut PgConnection, app: &App, office: &Office) -> Result<Vec<Holder>> {
    let group = if let Office::Supervisor(group) | Office::ItAdmin(group) = office { Some(group.0) } else { None };
    let committee = app.config.policy.committees.get(office.word()).filter(|_| matches!(office, Office::Committee(_)));
    let people = sqlx::query!(
        r#"WITH own AS (SELECT id, login, name FROM users WHERE active AND site_role <> 'auditor' AND id IN (
                            SELECT user_id FROM group_members WHERE group_id = $1 AND role::text = $2
                            UNION ALL SELECT id FROM users WHERE $2 = 'admin' AND site_role = 'admin'
                            UNION ALL SELECT id FROM users WHERE login = ANY($3)))
           SELECT id AS "id!: UserId", login AS "login!: String", name AS "name!", NULL::bigint AS "for_id", NULL AS "for_login", NULL AS "for_name" FROM own
           UNION ALL SELECT u.id, u.login, u.name, own.id, own.login, own.name FROM own
           JOIN stand_ins i ON i.approver_id = own.id AND i.starts_at <= $4 AND $4 < i.ends_at
           JOIN users u ON u.id = i.stand_in_id AND u.active AND u.site_role <> 'auditor' ORDER BY 4 NULLS FIRST, 3"#,
        group,
        office.word(),
        &committee.into_iter().flatten().map(|login| login.to_lowercase()).collect::<Vec<_>>(),
        app.now(),
    );
    let holders = people.fetch_all(db).await?.into_iter().map(|person| {
        let away = person.for_id.zip(person.for_login).zip(person.for_name);
        let away = away.map(|((id, login), name)| Approver {
            id: UserId(id),
            login,
            name,
            site_role: SiteRole::User,
            groups: Vec::new(),
        });
        Holder {
            id: person.id,
            login: person.login,
            name: person.name,
            mandate: Mandate { office: office.clone(), standing_in_for: away },
        }
    });
    Ok(holders.collect())
}
