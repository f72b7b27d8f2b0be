//! The adapter against what a real OpenPBS printed.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde::Deserialize;

use super::directory::Directory;
use super::formula::Formula;
use super::server::Server;
use super::tools::{GONE, judge};
use super::{blocks, limits, parse_jobs, parse_nodes, parse_reservations, reasons, set_up, writing};
use crate::scheduler::transport::Output;
use crate::scheduler::{Job, Lever, Measure, Outcome, Reservation, Wait};
use crate::values::{JobId, Name, Resource};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples/openpbs-23.06.06");

#[derive(Clone, Deserialize)]
struct Call {
    argv: Vec<String>,
    exit: i32,
    #[serde(default)]
    stdout: String,
    stderr: String,
}

pub(super) fn file(name: &str) -> String {
    String::from_utf8_lossy(&std::fs::read(format!("{FOLDER}/{name}")).unwrap()).into()
}

fn calls(transcript: &str) -> Vec<Call> {
    let lines = file(&format!("{transcript}.jsonl"));
    let all = lines.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    all.filter(|call| call["argv"][0].is_string()).map(|call| serde_json::from_value(call).unwrap()).collect()
}

/// The first command whose output holds `words`.
fn printed(transcript: &str, tool: &str, words: &str) -> String {
    calls(transcript).into_iter().find(|call| call.argv[0] == tool && call.stdout.contains(words)).expect(words).stdout
}

fn output(Call { argv, exit, stdout, stderr }: Call) -> Output {
    Output { tool: argv[0].clone(), code: Some(exit), stdout, stderr }
}

fn name(text: &str) -> Name {
    Name::parse(text).unwrap()
}

pub(super) fn directory() -> Directory {
    let mut directory = Directory::default();
    directory.server_host = "pbshead.example.edu".into();
    directory.add_people("alice:x:2001:3001::/:\nbob:x:2002:3001::/:\ncarol:x:2003:3002::/:\ndave:x:2004:2004::/:\n");
    directory.add_groups("physics:x:3001:\nchem:x:3002:bob\ndave:x:2004:\nadm:x:4:alice\n");
    directory
}

pub(super) fn settings(extra: &str) -> String {
    let (server, queues) = (file("raw/qmgr-list-server.txt"), file("raw/qmgr-list-queues.txt"));
    format!("{}\n{extra}\n{queues}", server.trim_end())
}

fn jobs(listing: &str, extra_settings: &str) -> Vec<Job> {
    let settings = settings(extra_settings);
    let scene =
        parse_jobs::Scene { server: &Server::parse(&settings).unwrap(), directory: &directory(), reservations: &[] };
    scene.jobs(listing, "portal_boost").unwrap().0
}

fn reservations(listing: &str, trusted: &str) -> Vec<Reservation> {
    let hosts = ["cn01", "cn02", "cn03[0]", "cn03[1]"].map(|vnode| (vnode.to_owned(), name(&vnode[..4])));
    parse_reservations::reservations(listing, &[name(trusted)], &BTreeMap::from(hosts)).unwrap()
}

#[test]
fn a_server_that_is_down_or_unnamed_is_never_taken_for_an_empty_one() {
    let failed = calls("15-server-down")
        .into_iter()
        .filter(|call| call.stderr.contains("cannot connect") || call.stderr.contains("pbsconf"));
    let failed = failed.collect_vec();
    assert_eq!((failed.len(), failed.iter().filter(|call| call.exit == 0).count()), (20, 4));
    for call in failed {
        assert!(judge(output(call.clone()), &GONE).is_err(), "{:?}", call.argv);
    }
}

#[test]
fn only_a_confirmed_reservation_is_a_success() {
    let all = [calls("01-reservation-create"), calls("05-reservation-alter-standing-maintenance")].concat();
    let answers = all.iter().filter(|call| ["pbs_rsub", "pbs_ralter"].contains(&&*call.argv[0]) && call.exit == 0);
    let verdicts = answers.map(|call| {
        let words = call.stdout.trim().rsplit_once(".pbshead ").unwrap().1;
        (words, writing::verdict(&call.stdout).is_ok())
    });
    let expected = [
        ("ALTER REQUESTED", false),
        ("CONFIRMED", true),
        ("DENIED", false),
        ("UNCONFIRMED", false),
        ("delete, wait period expired", false),
    ];
    assert_eq!(verdicts.collect::<BTreeSet<_>>(), expected.into());
}

#[test]
fn a_job_that_has_gone_is_harmless_and_a_refusal_is_not() {
    let failed = calls("06-priority").into_iter().filter(|call| call.argv[0] == "qalter" && call.exit != 0);
    let verdicts: BTreeSet<_> = failed.map(|call| (call.exit, judge(output(call), &GONE).is_ok())).collect();
    assert_eq!(
        verdicts,
        [(2, false), (35, true), (153, true), (155, false), (156, false), (159, false), (167, false)].into()
    );
}

#[test]
fn a_reservation_goes_by_its_name_only_if_its_owner_is_trusted() {
    let listing = file("raw/pbs_rstat-f.txt");
    let first = reservations(&listing, "portal").remove(0);
    assert_eq!(
        (&*first.name, first.id, first.nodes, first.users),
        ("portal-g501", Some(name("R1005")), vec![name("cn01")], vec![name("alice")])
    );
    assert_eq!(first.window.starts_at.to_rfc3339(), "2027-03-08T10:00:00+00:00");
    assert_eq!(reservations(&listing, "oper")[0].name, "R1005");
}

#[test]
fn unconfirmed_degraded_split_and_standing_reservations_are_read() {
    assert!(reservations(&printed("01-reservation-create", "pbs_rstat", "RESV_UNCONFIRMED"), "portal")[0].is_undecided);
    let read =
        |words| reservations(&printed("05-reservation-alter-standing-maintenance", "pbs_rstat", words), "portal");
    let [degraded, maintenance] = &read("host=cn09")[..] else { panic!("two reservations") };
    assert_eq!(
        (&degraded.nodes[..], degraded.is_maintenance, maintenance.is_maintenance),
        (&[name("cn01")][..], false, true)
    );
    assert_eq!(read("cn03[0]")[0].nodes, [name("cn03")]);
    // The clocks change between the first and the second.
    let starts = |words| read(words).iter().map(|one| one.window.starts_at.format("%d %H").to_string()).collect_vec();
    assert_eq!(starts("FREQ=WEEKLY;COUNT=3"), ["08 17", "15 16", "22 16"]);
    assert_eq!(starts("BYDAY=MO,WE")[..3], ["08 17", "10 17", "15 16"]);
    let going = printed("04-reservation-lifecycle", "pbs_rstat", "RESV_BEING_DELETED");
    assert_eq!(reservations(&going, "portal"), []);
}

#[test]
fn jobs_that_break_the_json_are_read_from_the_text() {
    let odd = jobs(&file("raw/qstat-odd-all.txt"), "");
    assert_eq!(odd.iter().map(|job| job.id.0).collect_vec(), (1007..=1021).collect_vec());
    assert_eq!(odd.iter().take(7).map(|job| &job.name).join(" "), "123 1e5 007 000 nan inf 1.");
    let job = jobs(&file("raw/qstat-fw.txt"), "").remove(0);
    assert_eq!(
        (&*job.owner, &*job.account, job.waiting, &job.nodes[..]),
        ("alice", "physics", false, &[name("gpu01")][..])
    );
    assert_eq!(
        (job.size.to_string(), job.ends_at.unwrap().to_rfc3339()),
        ("2 cores, 4 GiB and 2 GPUs".into(), "2027-01-02T17:54:36+00:00".into())
    );
}

#[test]
fn a_group_that_an_operator_cannot_see_is_the_one_that_pbs_would_choose() {
    for (list, group) in [
        ("", "physics"),
        ("chem", "chem"),
        ("chem@elsewhere", "physics"),
        ("bio,chem@pbshead.example.edu", "chem"),
        ("chem@PBSh,bio", "chem"),
        ("chem@pbshead.x,bio", "bio"),
    ] {
        let attribute = if list.is_empty() { "x = y".into() } else { format!("group_list = {list}") };
        assert_eq!(
            jobs(&file("raw/qstat-fw.txt").replace("egroup = physics", &attribute), "")[0].account,
            group,
            "{list}"
        );
    }
}

#[test]
fn each_recorded_reason_has_its_meaning() {
    let all = [file("04-reservation-lifecycle.jsonl"), file("10-limits-effect.jsonl")].concat();
    let limit = |resource| Wait::Limit(Measure::Amount(resource));
    for (reason, wait) in [
        ("Insufficient amount of resource: host", Wait::Resources),
        ("Insufficient amount of queue resource: ncpus (R: 8 A: 0 T: 8)", Wait::Resources),
        ("Queue not started.", Wait::Reservation),
        ("Queue workq per-group limit reached on resource ncpus", Wait::OtherLimit),
        ("Server per-group limit reached on resource ncpus", limit(Resource::Cores)),
        ("would exceed group physics's limit on resource mem in complex", limit(Resource::Memory)),
        ("would exceed group physics's limit on resource ngpus in complex", limit(Resource::Gpus)),
        ("would exceed project climate's limit on resource ncpus in complex", Wait::OtherLimit),
        ("would exceed user alice's limit on resource ncpus in complex", limit(Resource::Cores)),
    ] {
        assert!(all.contains(reason), "{reason}");
        assert_eq!(reasons::meaning(&format!("Not Running: {reason}"), true), wait, "{reason}");
    }
    assert_eq!(reasons::meaning("Not Running: the moon is full", false), Wait::Unknown);
}

#[test]
fn a_job_that_was_killed_with_its_reservation_ran_and_one_that_was_deleted_did_not() {
    let listing = printed("04-reservation-lifecycle", "qstat", "(cn02:ncpus=8) and terminated");
    let read = |job: Result<_, _>| {
        parse_jobs::finished(&job.unwrap(), &directory()).unwrap().map(|job| (job.id, job.outcome, job.cores))
    };
    assert_eq!(parse_jobs::blocks(&listing).map(read).collect_vec(), [Some((JobId(91), Outcome::Cancelled, 8)), None]);
}

#[test]
fn limit_entries_become_ceilings_defaults_and_peoples_own() {
    let settings = settings("");
    let server = Server::parse(&settings).unwrap();
    let seen = limits::entries(&server.own).unwrap().accounts(&server, &directory(), &BTreeSet::new());
    assert_eq!(seen.accounts.keys().join(" "), "chem physics root");
    let (physics, root) = (&seen.accounts["physics"], &seen.accounts["root"]);
    assert_eq!(physics.limits.ceiling.to_string(), "24 cores, 64 GiB and 2 GPUs");
    assert_eq!(
        (physics.limits.default_ceiling.to_string(), root.limits.per_member.to_string()),
        ("16 cores".into(), "10 jobs".into())
    );
    assert_eq!(
        (physics.members["alice"][0].limits.to_string(), seen.accounts["chem"].members.keys().join(" ")),
        ("20 jobs".into(), "bob carol".into())
    );
    assert_eq!(
        (seen.people["oper"].privileged, seen.people["oper"].administrator, seen.people["portal"].administrator),
        (true, false, true)
    );
}

#[test]
fn what_came_back_after_the_restart_was_marked_as_unsaved() {
    let listing = calls("16-restart-after-revoke")
        .into_iter()
        .find(|call| call.stdout == "Server pbshead\n    max_run_res.ncpus = [g:PBS_GENERIC=4]\n\n");
    let listing = listing.unwrap().stdout;
    let server = Server::parse(&listing).unwrap();
    let seen = limits::entries(&server.own).unwrap().accounts(&server, &directory(), &BTreeSet::new());
    assert_eq!(seen.unsaved, [Resource::Memory, Resource::Gpus, Resource::Jobs].into());
}

#[test]
fn a_node_serves_the_queues_that_it_is_tied_to() {
    let recorded = printed("01-reservation-create", "pbsnodes", "Mom = cn01");
    let read = |listing: &str, extra: &str| {
        let nodes = parse_nodes::nodes(listing, &Server::parse(&(settings("") + extra)).unwrap()).unwrap();
        nodes
            .iter()
            .map(|node| {
                format!("{} {} {} {}", node.name, node.hardware, node.partitions.iter().join("+"), node.reservable)
            })
            .collect_vec()
    };
    assert_eq!(read(&recorded, ""), ["cn01 8 cores and 32 GiB workq+boost true"]);
    let part = |vnode| {
        format!(
            "{vnode}\n state = free\n queue = boost\n resources_available.host = cn03\n resources_available.ncpus = 4\n"
        )
    };
    assert_eq!(
        read(&(recorded.clone() + &part("cn03[0]") + &part("cn03[1]")), ""),
        ["cn01 8 cores and 32 GiB workq true", "cn03 8 cores boost false"]
    );
    let labelled = recorded.trim_end().to_owned() + "\n     resources_available.Qlist = long,wide\n";
    let queues = "Queue long\n default_chunk.Qlist = long\nQueue gpu\n default_chunk.Qlist = gpu\nQueue in\n queue_type = Route\n route_destinations = gpu,long\n";
    assert_eq!(read(&labelled, queues), ["cn01 8 cores and 32 GiB workq+boost+long+in true"]);
}

#[test]
fn the_priority_page_says_whether_p_counts() {
    let says = |formula: &str| {
        let settings = settings(formula);
        let facts = set_up::facts(&Server::parse(&settings).unwrap(), "portal_boost", None).unwrap();
        let unsorted =
            facts.flaws.iter().any(|flaw| flaw.spoils == Lever::Boosts && flaw.fix.contains("job_sort_formula"));
        (facts.guide[1].text.clone(), facts.most_lowering, unsorted)
    };
    for (formula, words, lowering, unsorted) in [
        ("", "A stock scheduler ignores it", 0, true),
        (" job_sort_formula = portal_boost", "Nothing here", 0, false),
        (" job_sort_formula = job_priority + portal_boost", "It counts here", 1024, false),
        (" job_sort_formula = job_priority - portal_boost", "It counts here", 1024, true),
    ] {
        let (text, most, is_unsorted) = says(formula);
        assert!(
            text.contains(words) && (most, is_unsorted) == (lowering, unsorted),
            "{formula}: {text} {most} {is_unsorted}"
        );
    }
}

#[test]
fn a_formula_is_worked_out_as_python_would() {
    let listing = file("raw/qstat-fw.txt").replace(
        "    Priority = 0",
        "    Priority = -5\n    eligible_time = 02:00:00\n    Resource_List.min_walltime = 10",
    );
    let job = blocks::blocks(&listing).next().unwrap().unwrap();
    for (formula, value) in [
        ("job_priority + eligible_time/3600 + queue_priority", Some(97)),
        ("ncpus**3 * 1e2 - pow(ngpus, 2) + min_walltime", Some(806)),
        ("min(mem / 1048576, 10) + max(walltime, 1)", Some(3604)),
        ("1000 * (ncpus > 4)", None),
        ("10 if ncpus else 0", None),
    ] {
        let settings = settings(&format!(" job_sort_formula = {formula}"));
        let parsed = Formula::of(&Server::parse(&settings).unwrap(), "portal_boost").filter(Formula::is_understood);
        assert_eq!(parsed.map(|formula| formula.of_job(&job, 100.0).sum()), value, "{formula}");
    }
}
