//! The sample sites load, and mean what they say.

use berth::config::Config;

use crate::support::*;

/// An example's cluster and policy, without its `[site]`.
fn settings(example: &str) -> String {
    let start = example.find("\n[[cluster]]").or(example.find("\n[policy]")).unwrap();
    example[start..].replace("bin_dir = \"/usr/bin\"", "bin_dir = \"/nonexistent\"\nlogin = \"root\"")
}

#[tokio::test]
async fn the_central_service_limits_jobs_and_sends_large_reservations_to_management() {
    let example = include_str!("../../examples/central-service.toml");
    Config::parse(example).unwrap();
    let site = Site::lab_with(&settings(example)).await;
    assert_eq!(site.cluster().qos("normal").unwrap().per_member.to_string(), "10 jobs");
    let answers = json!({"rules": true, "checkpoints": "It is one run"});
    let large = json!({"partition": "cpu", "starts_at": "2027-03-04", "ends_at": "2027-03-04", "answers": answers});
    let id = site.student.file(with(reservation(7), large)).await;
    assert_eq!(site.student.request(id).await["approvers"], json!(["admin", "management"]));
    let page = site.student.page("/policy").await.text("main");
    for words in [
        "Run one program per job",
        "starting less than 2 business days ahead",
        "Each person may have 10 jobs",
        "At most 7 days",
    ] {
        assert!(page.contains(words), "{words}: {page}");
    }
}

#[tokio::test]
async fn the_lab_is_set_up_from_its_three_files() {
    let example = include_str!("../../examples/lab.toml");
    Config::parse(example).unwrap();
    let site = Site::simulated(&settings(example)).await;
    site.add_example_lab().await;
    site.settle().await;
    let commands = json!(site.tasks().await).to_string();
    for words in [
        "add qos name=lab-students",
        "GrpTRES=cpu=1280,mem=5242880,gres/gpu=14",
        "account=lab set Priority=20",
        "GrpTRES=cpu=48,mem=131072,gres/gpu=0",
    ] {
        assert!(commands.contains(words), "{words}: {commands}");
    }
    assert_eq!(site.take_commands(), [""; 0]);
}

#[tokio::test]
async fn the_pbs_site_explains_priority_and_limits_boosts() {
    let example = include_str!("../../examples/pbs-site.toml");
    Config::parse(example).unwrap();
    let site = Site::simulated(&settings(example)).await;
    site.add_flat_lab("main").await;
    assert!(site.student.page("/policy").await.text(".prose").contains("qsub -p runs from -1024 to 1023"));
    site.student.file(boost()).await;
    site.student.file(boost()).await;
    site.student.post("/requests", boost()).await.refused(422, "two boosts a month");
}

#[test]
fn a_mistake_in_the_policy_is_named_at_start_up() {
    for (text, words) in [
        ("[[policy.rule]]\nrefuse = 'x'\nwhen = { notise = {} }", "line 3"),
        ("[[policy.rule]]\nrefuse = 'x'\nwhen = { notice = { below = '60h' } }", "like \"60 hours\""),
        ("[[policy.rule]]\nrefuse = 'x'\nwhen = { outside = ['weekends'] }", "Fri 16:00 to Mon 08:00"),
        ("[[policy.rule]]\nrefuse = 'x'\nwhen = { cluster = 'other' }", "cluster other"),
        ("[[policy.rule]]\napprovers = ['board']", "board is not"),
        ("[[policy.rule]]\napprovers = ['admin', 'supervisor']", "first approver"),
        ("[[policy.rule]]\nwhen = { kind = 'boost' }", "no outcome"),
        ("[[policy.question]]\nid = 'a'\nlabel = 'A'\ntype = 'choice'", "choices"),
        ("[policy]\nholidays = ['Christmas']", "not a date"),
    ] {
        let refusal = format!("{:#}", Config::parse(text).err().expect(text));
        assert!(refusal.contains(words), "{text}: {refusal}");
    }
}
