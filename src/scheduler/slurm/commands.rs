//! Each step as the words of one Slurm command.

use std::collections::BTreeMap;
use std::fmt::Display;

use itertools::Itertools;

use super::text::tres_name;
use crate::config::BoostWith;
use crate::scheduler::{Handle, Holder, JobChange, Step};
use crate::values::{Name, Resource, Time, hostlist};

/// No value in a step holds a space, so the command is written as a line and split. `None` for a step that is not for Slurm.
pub fn words(step: &Step, cluster: &Name, boost_with: BoostWith) -> Option<Vec<String>> {
    // Without `cluster=`, sacctmgr changes every cluster that shares the database.
    let modify_account = |account| format!("sacctmgr -i modify account where name={account} cluster={cluster}");
    let modify_users =
        |logins: &[Name]| format!("sacctmgr -i modify user where name={} cluster={cluster}", list(logins));
    let line = match step {
        Step::CreateAccount { account, parent } => {
            format!("sacctmgr -i add account name={account} cluster={cluster} parent={parent}")
        }
        Step::MoveAccount { account, parent } => format!("{} set Parent={parent}", modify_account(account)),
        Step::SetPriority { account, logins, priority } if logins.is_empty() => {
            format!("{} set Priority={}", modify_account(account), number(*priority))
        }
        Step::SetPriority { account, logins, priority } => {
            format!("{} account={account} set Priority={}", modify_users(logins), number(*priority))
        }
        Step::SetFairShare { account, weight } => format!("{} set Fairshare={weight}", modify_account(account)),
        Step::CreateQos { qos } => format!("sacctmgr -i add qos name={qos}"),
        Step::SetLimits { holder: Holder::Qos(qos), limits, .. } => {
            format!("sacctmgr -i modify qos where name={qos} set {}", settings(limits, "GrpSubmitJobs"))
        }
        Step::SetJobsPerPerson { qos: None, .. } | Step::NarrowReservation { .. } | Step::CloseReservation { .. } => {
            return None;
        }
        Step::SetJobsPerPerson { qos: Some(qos), jobs } => {
            format!("sacctmgr -i modify qos where name={qos} set MaxSubmitJobsPerUser={}", number(*jobs))
        }
        Step::SetMemberQos { account, logins, qos } => {
            // An empty list restores inheritance.
            let setting = qos.as_ref().map_or("QOS= DefaultQOS=-1".into(), only_qos);
            format!("{} account={account} set {setting}", modify_users(logins))
        }
        Step::MoveJobs { jobs, qos } => format!("scontrol update JobId={} QOS={qos}", list(jobs)),
        Step::SetLimits { account, holder: Holder::Account, limits } => {
            format!("{} set {}", modify_account(account), settings(limits, "GrpSubmitJobs"))
        }
        Step::SetLimits { account, holder: Holder::Members { logins, partition }, limits } => {
            // An empty `partition=` means the association that has none.
            let partition = partition.as_deref().unwrap_or_default();
            format!(
                "{} account={account} partition={partition} set {}",
                modify_users(logins),
                settings(limits, "MaxSubmitJobs")
            )
        }
        Step::AddMembers { account, logins, qos } => {
            let qos = qos.as_ref().map(only_qos).unwrap_or_default();
            format!("sacctmgr -i add user name={} cluster={cluster} account={account} {qos}", list(logins))
        }
        Step::BlockMembers { account, logins, blocked } => {
            format!("{} account={account} set GrpSubmitJobs={}", modify_users(logins), number(blocked.then_some(0)))
        }
        Step::CapSubmissions { account, login, partition, jobs } => {
            let (users, partition) =
                (modify_users(std::slice::from_ref(login)), partition.as_deref().unwrap_or_default());
            format!("{users} account={account} partition={partition} set GrpSubmitJobs={}", number(*jobs))
        }
        Step::SetDefaultAccount { account, logins } => format!("{} set DefaultAccount={account}", modify_users(logins)),
        Step::RemoveMember { account, login } => {
            format!("sacctmgr -i delete user where name={login} cluster={cluster} account={account}")
        }
        // Jobs that already run carry on.
        Step::CreateMaintenance { name, starts_at, ends_at, nodes, .. } => format!(
            "scontrol create reservation ReservationName={name} StartTime={} EndTime={} Nodes={} Users=root \
             Flags=MAINT,IGNORE_JOBS",
            starts_at.map_or("now".into(), epoch),
            epoch(*ends_at),
            hostlist::compress(nodes),
        ),
        Step::CreateReservation { name, partition, starts_at, ends_at, nodes, users, .. } => format!(
            "scontrol create reservation ReservationName={name} StartTime={} EndTime={} {} \
             Nodes={} Users={} Flags=NO_HOLD_JOBS_AFTER_END",
            starts_at.map_or("now".into(), epoch),
            epoch(*ends_at),
            in_partition(partition),
            hostlist::compress(nodes),
            list(users),
        ),
        Step::UpdateReservation { reservation: Handle { name, .. }, partition, starts_at, ends_at, nodes } => format!(
            "scontrol update ReservationName={name} {} EndTime={} {} Nodes={}",
            starts_at.map(|start| format!("StartTime={}", epoch(start))).unwrap_or_default(),
            epoch(*ends_at),
            in_partition(partition),
            hostlist::compress(nodes),
        ),
        Step::AdmitUser { reservation, login, .. } => {
            format!("scontrol update ReservationName={} Users+={login}", reservation.name)
        }
        Step::DismissUser { reservation, login, .. } => {
            format!("scontrol update ReservationName={} Users-={login}", reservation.name)
        }
        Step::DetachJobs { jobs } => format!("scontrol update JobId={} ReservationName=", list(jobs)),
        Step::DetachTasks { tasks } => format!("scontrol update JobId={tasks} ReservationName="),
        Step::ChangeJob { job, change } => match change {
            JobChange::Lower(points) => format!("scontrol update JobId={job} Nice={points}"),
            JobChange::Priority(priority) => format!("scontrol update JobId={job} Priority={priority}"),
            JobChange::Raise(_) => return None,
            JobChange::Hold => format!("scontrol hold {job}"),
            JobChange::Release => format!("scontrol release {job}"),
            JobChange::End => format!("scancel {job}"),
        },
        Step::DeleteReservation { reservation } => format!("scontrol delete ReservationName={}", reservation.name),
        Step::SetBoost { jobs, points } => match boost_with {
            BoostWith::SiteFactor => format!("scontrol update JobId={} SiteFactor={points}", list(jobs)),
            BoostWith::Nice => format!("scontrol update JobId={} Nice={}", list(jobs), -points),
        },
    };
    Some(line.split_whitespace().map(str::to_owned).collect())
}

fn in_partition(partition: &Option<Name>) -> String {
    partition.as_ref().map(|partition| format!("PartitionName={partition}")).unwrap_or_default()
}

fn only_qos(qos: &Name) -> String {
    format!("QOS={qos} DefaultQOS={qos}")
}

fn list(items: &[impl Display]) -> String {
    assert!(!items.is_empty(), "an empty name would widen the command to the whole account");
    items.iter().join(",")
}

/// Slurm reads any other spelling in the client's zone.
fn epoch(time: Time) -> String {
    format!("uts{}", time.timestamp())
}

fn number(value: Option<u64>) -> String {
    value.map_or("-1".into(), |value| value.to_string())
}

fn settings(limits: &BTreeMap<Resource, Option<u64>>, jobs_key: &str) -> String {
    let tres = limits
        .iter()
        .filter_map(|(resource, limit)| Some(format!("{}={}", tres_name(resource)?, number(*limit))))
        .join(",");
    let tres = (!tres.is_empty()).then(|| format!("GrpTRES={tres}"));
    let jobs = limits.get(&Resource::Jobs).map(|limit| format!("{jobs_key}={}", number(*limit)));
    tres.into_iter().chain(jobs).join(" ")
}
