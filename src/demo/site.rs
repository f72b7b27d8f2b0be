//! The sample people, groups and shares.

use chrono::TimeDelta;
use serde_json::json;

use crate::access::{Actor, GroupRole, SiteRole};
use crate::app::App;
use crate::people::groups;
use crate::people::users::{self, UserInput};
use crate::scheduler::Run;
use crate::scheduler::simulated::Simulated;
use crate::values::{Amounts, Name, Resource, Window};
use crate::{grants, shares};

pub const PEOPLE: [(&str, &str); 10] = [
    ("admin", "Ada Sample"),
    ("operator", "Otto Sample"),
    ("supervisor", "Sunita Sample"),
    ("researcher", "Remy Sample"),
    ("labit", "Lian Sample"),
    ("student", "Stella Sample"),
    ("postdoc", "Pablo Sample"),
    ("modeller", "Mo Example"),
    ("forecaster", "Freya Example"),
    ("chemist", "Chidi Example"),
];

pub const GROUPS: [(&str, &str); 4] = [
    ("Vision Lab", "supervisor"),
    ("Climate Modelling", "modeller"),
    ("Molecular Dynamics", "chemist"),
    ("Public", "operator"),
];

pub async fn populate(app: &App, cluster: &Simulated) -> anyhow::Result<()> {
    let console = &Actor::console(app.zone());
    for (login, name) in PEOPLE {
        let site_role = if matches!(login, "admin" | "operator") { SiteRole::Admin } else { SiteRole::User };
        let (email, login, name) = (Some(format!("{login}@example.edu")), Some(login.into()), Some(name.into()));
        users::create(app, console, UserInput { login, name, email, site_role, ..UserInput::default() }, None).await?;
    }
    for (group, supervisor) in GROUPS {
        groups::create(app, console, group).await?;
        groups::set_role(app, console, group, supervisor, Some(GroupRole::Supervisor)).await?;
    }
    groups::set_role(app, console, "Vision Lab", "labit", Some(GroupRole::ItAdmin)).await?;
    let all_shares = [
        json!({"name": "vision-lab", "group": "Vision Lab", "members": ["supervisor", "postdoc", "labit"], "priority_factor": 1,
               "entitlement": {"cores": 784, "memory_gib": 3136, "gpus": 18, "gpu_types": {"pro_6000": 2}}}),
        json!({"name": "vision-students", "group": "Vision Lab", "parent": "vision-lab", "qos": "vision-students", "members": ["researcher", "student"],
               "priority_factor": 0.2, "ceiling": {"gpus": 14, "cores": 1280, "memory_gib": 5120}, "open_to_managers": true}),
        json!({"name": "public", "group": "Public", "members": ["researcher", "student", "forecaster"],
               "per_member": {"cores": 48, "memory_gib": 128, "gpus": 0, "jobs": 10}}),
        json!({"name": "climate", "group": "Climate Modelling", "members": ["modeller", "forecaster"],
               "entitlement": {"cores": 1024}, "ceiling": {"cores": 2048}, "per_member": {"jobs": 10},
               "budget": {"core_hours": 500_000}, "ends_at": app.today() + TimeDelta::days(50)}),
        json!({"name": "molecules", "group": "Molecular Dynamics", "members": ["chemist"],
               "entitlement": {"cores": 512, "gpus": 8}, "ceiling": {"cores": 1024, "gpus": 16}, "per_member": {"jobs": 10}}),
    ];
    for share in all_shares {
        shares::create(app, console, serde_json::from_value(share)?).await?;
    }
    let size = Amounts::from_iter([(Resource::Cores, 600)]);
    let window = Window { starts_at: app.now(), ends_at: app.now() + super::history::LENGTH };
    cluster.state().runs.push(Run { account: "climate".into(), qos: "normal".into(), nodes: Vec::new(), size, window });
    cluster.state().accounts.qos.insert(Name::parse("normal").map_err(anyhow::Error::msg)?, Default::default());
    Ok(grants::settle(app).await?)
}
