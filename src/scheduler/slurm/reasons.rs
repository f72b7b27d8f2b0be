//! What Slurm's reason codes mean. A code that is not listed here stays unknown.

use crate::scheduler::{Measure, Wait};
use crate::values::Resource;

pub fn meaning(reason: &str) -> Wait {
    let limit = |resource| Wait::Limit(Measure::Amount(resource));
    match reason {
        "None" => Wait::NotConsidered,
        "Priority" => Wait::Priority,
        "Resources" => Wait::Resources,
        "Licenses" => Wait::Licences,
        "Dependency" => Wait::Dependency,
        "DependencyNeverSatisfied" => Wait::FailedDependency,
        "JobHeldUser" => Wait::HeldByOwner,
        "JobHeldAdmin" => Wait::HeldByAdmin,
        "BeginTime" => Wait::BeginTime,
        "JobArrayTaskLimit" => Wait::ArrayCap,
        "Reservation" => Wait::Reservation,
        "PartitionDown" | "PartitionInactive" => Wait::PartitionClosed,
        "PartitionTimeLimit" => Wait::TooLong,
        "PartitionNodeLimit" => Wait::TooLarge,
        "InvalidAccount" | "InvalidQOS" | "AccountNotAllowed" | "QOSNotAllowed" => Wait::WrongAccount,
        _ if reason.starts_with("ReqNodeNotAvail") || reason.starts_with("Nodes required for job are DOWN") => {
            Wait::NodesUnavailable
        }
        _ => match reason.strip_prefix("Assoc").or(reason.strip_prefix("QOS")).unwrap_or_default() {
            "GrpCpuLimit" | "MaxCpuPerJobLimit" | "MaxCpuPerUserLimit" => limit(Resource::Cores),
            "GrpMemLimit" | "MaxMemPerJob" | "MaxMemoryPerJob" | "MaxMemoryPerUser" => limit(Resource::Memory),
            "GrpGRES" | "MaxGRESPerJob" | "MaxGRESPerUser" => limit(Resource::Gpus),
            "GrpJobsLimit" | "MaxJobsLimit" | "MaxJobsPerUserLimit" => Wait::Limit(Measure::RunningJobs),
            "GrpNodeLimit" | "MaxNodePerJobLimit" | "MaxNodePerUserLimit" => Wait::Limit(Measure::Nodes),
            "MaxWallDurationPerJobLimit" => Wait::Limit(Measure::Minutes),
            _ => Wait::Unknown,
        },
    }
}
