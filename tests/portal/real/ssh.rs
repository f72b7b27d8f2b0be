//! The SSH transport, against a real sshd.

use berth::config::Config;
use berth::scheduler::transport::Transport;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::support::sshd::Sshd;
use crate::support::*;

fn transport(sshd: &Sshd, seconds: u32) -> Transport {
    let settings = format!(
        "[[cluster]]\nname = 'far'\nscheduler = 'pbs'\napply = 'manual'\nbin_dir = '/usr/bin'\ncommand_timeout_seconds = {seconds}\n\
         environment = {{ SITE = \"it's $HOME\" }}\n{}",
        sshd.setting()
    );
    Transport::new(&Config::parse(&settings).unwrap().clusters[0], &[("TZ", "UTC")])
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn arguments_arrive_unchanged_over_one_connection() {
    let sshd = Sshd::start("echo Welcome; echo 'modules loaded' >&2").await;
    let (transport, mut random) = (transport(&sshd, 30), StdRng::seed_from_u64(6));
    let pieces = [
        "",
        " ",
        "'",
        "\"",
        "\\",
        "\n",
        "\r",
        "\t",
        "$HOME",
        "$(echo x)",
        "`echo x`",
        ";",
        "&&",
        "|",
        ">",
        "*",
        "~",
        "!",
        "#",
        "}",
        "-n",
        "é",
        "\u{1}",
        "%s",
        "a=b",
    ];
    for _ in 0..30 {
        let mut argument =
            || (0..random.random_range(1..6)).map(|_| *pieces.choose(&mut random).unwrap()).collect::<String>();
        let arguments: Vec<String> = (0..20).map(|_| argument()).chain(["x".repeat(100_000)]).collect();
        let words: Vec<&str> = ["printf", "%s\\0"].into_iter().chain(arguments.iter().map(String::as_str)).collect();
        let output = transport.run(&words).await.unwrap();
        assert_eq!((output.code, &*output.stderr), (Some(0), ""));
        assert!(output.stdout.split_terminator('\0').eq(&arguments), "{:?}", &arguments[..20]);
    }
    let environment = transport.run(&["env"]).await.unwrap().stdout;
    assert_eq!(environment, "PATH=/usr/bin:/usr/bin:/bin\nSITE=it's $HOME\nLC_ALL=C\nTZ=UTC\n");
    assert_eq!(transport.run(&["sh", "-c", "exit 255"]).await.unwrap().code, Some(255));
    assert_eq!(sshd.logins(), 1);
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn an_unknown_or_changed_host_key_is_refused() {
    let sshd = Sshd::start("true").await;
    for key in ["none", "other"] {
        sshd.trust(key);
        let refusal = transport(&sshd, 30).run(&["true"]).await.unwrap_err().0;
        assert!(
            refusal.starts_with("cannot reach 127.0.0.1 by SSH") && refusal.contains("Host key verification failed"),
            "{refusal}"
        );
    }
    assert_eq!(sshd.logins(), 0);
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn a_lost_connection_is_made_again_and_a_hung_tool_is_ended() {
    let mut sshd = Sshd::start("true").await;
    let transport = transport(&sshd, 3);
    transport.run(&["true"]).await.unwrap().success().unwrap();
    sshd.stop();
    eventually("it is out of reach", async || {
        transport.run(&["true"]).await.is_err_and(|refusal| refusal.0.contains("Connection refused"))
    })
    .await;
    sshd.listen().await;

    let folder = process::scratch_folder();
    let lock = folder.path().join("lock").display().to_string();
    assert!(
        transport
            .run(&["flock", &lock, "sleep", "600"])
            .await
            .unwrap_err()
            .0
            .contains("flock on 127.0.0.1 did not answer within 3 s")
    );
    eventually("the tool has ended", async || {
        transport.run(&["flock", "-n", &lock, "true"]).await.is_ok_and(|output| output.code == Some(0))
    })
    .await;
}
