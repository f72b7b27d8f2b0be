//! One suite that every adapter passes, so that the simulated cluster cannot stray from the real ones.

mod suite;

use std::sync::Arc;

use berth::clock::Clock;
use berth::config::{ClusterSettings, Config};
use berth::scheduler::simulated::{Simulated, State};
use berth::scheduler::{self, Job, Scheduler, Step};
use berth::values::{Amounts, JobId, Name, Resource};

use crate::support::pbs::Pbs;
use crate::support::slurm::Slurm;
use crate::support::sshd::Sshd;
use crate::support::*;
use suite::{Submission, conforms};

fn cluster(settings: &str) -> ClusterSettings {
    Config::parse(settings).unwrap().clusters.remove(0)
}

async fn simulated(settings: &str) {
    let cluster = Arc::new(Simulated::new(&self::cluster(settings), Clock::default(), State::with_nodes(3, 2)));
    let (account, now) = (name("students"), Clock::default().now());
    cluster.state().apply(Step::CreateAccount { account: account.clone(), parent: Name::root() }, now).unwrap();
    cluster
        .state()
        .apply(Step::AddMembers { account, logins: vec![name("carol"), name("dave")], qos: None }, now)
        .unwrap();
    let submit = |Submission { node, reservation, is_array }: Submission| {
        let (mut state, node) = (cluster.state(), name(node));
        let id = JobId(state.jobs.len() as i64 + 1);
        let waiting = state.jobs.iter().any(|job| job.nodes.contains(&node) && !job.finished);
        state.jobs.push(Job {
            waiting,
            nodes: if waiting { vec![] } else { vec![node] },
            tasks: if is_array { vec![(1, 3)] } else { vec![] },
            reservation: reservation.map(|one| one.name.clone()),
            ..Job::waiting(id, "carol", "students", Amounts::from_iter([(Resource::Cores, 64)]))
        });
        id.to_string()
    };
    conforms(&*cluster, &submit, &|| cluster.state().outage = Some("It is down".into())).await;
}

async fn slurm(slurm: Slurm, more_settings: &str) {
    let scheduler: Arc<dyn Scheduler> = scheduler::connect(&cluster(
        &(slurm.settings("portal", "automatic") + "command_timeout_seconds = 8\n" + more_settings),
    ));
    let submit = |Submission { node, reservation, is_array }: Submission| {
        let inside = reservation.map(|one| format!("--reservation={}", one.name)).unwrap_or_default();
        slurm.submit("carol", &format!("-w {node} -n 64 -t 10 {inside} {}", if is_array { "-a 1-3" } else { "" }))
    };
    conforms(&*scheduler, &submit, &|| drop(slurm.run("scontrol shutdown slurmctld"))).await;
}

#[tokio::test]
async fn the_simulated_slurm_conforms() {
    simulated(site::SIMULATED).await;
}

#[tokio::test]
async fn the_simulated_pbs_conforms() {
    simulated(site::SIMULATED_PBS).await;
}

#[tokio::test]
#[ignore = "needs Slurm"]
async fn slurm_22_05_conforms() {
    slurm(Slurm::start(), "").await;
}

#[tokio::test]
#[ignore = "needs Slurm 24.11 and sshd"]
async fn slurm_24_11_conforms_over_ssh() {
    let sshd = Sshd::start("true").await;
    slurm(Slurm::start_24_11(), &sshd.setting()).await;
}

#[tokio::test]
#[ignore = "needs PBS"]
async fn real_pbs_conforms() {
    let pbs = Pbs::start();
    let scheduler = scheduler::connect(&cluster(&pbs.settings("portal", "automatic")));
    let submit = |Submission { node, reservation, is_array }: Submission| {
        let inside = reservation.map(|one| format!("-q {}", one.id.as_ref().unwrap())).unwrap_or_default();
        pbs.submit(
            "carol",
            &format!("-l select=1:ncpus=64:host={node} {inside} {}", if is_array { "-J 1-3" } else { "" }),
        )
    };
    conforms(&*scheduler, &submit, &|| drop(pbs.run("qterm -t quick"))).await;
}
