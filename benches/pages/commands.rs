//! The command line, and the process that it starts.

use std::process::Command;
use std::time::Instant;

use crate::people::People;
use crate::support::process::{Process, berth, scratch_folder};

/// Gives what it printed.
fn time(command: &mut Command, line: &str) -> String {
    let (began, output) = (Instant::now(), command.args(line.split(' ')).output().unwrap());
    assert!(output.status.success(), "{line}: {output:?}");
    println!("| `{line:.40}` | {} |", began.elapsed().as_millis());
    String::from_utf8(output.stdout).unwrap()
}

pub fn as_client(url: &str, people: &People) {
    println!("\n| Command | ms |\n| --- | --- |");
    let folder = scratch_folder();
    std::fs::write(folder.path().join("job.sh"), "#SBATCH -t10").unwrap();
    let run = |role, line: &str| {
        let person = &people.in_role(role).1[0];
        time(
            berth()
                .current_dir(&folder)
                .env("BERTH_URL", url)
                .env("BERTH_TOKEN", person.client.token.as_ref().unwrap()),
            &person.fill(line, 0),
        )
    };
    let filed: serde_json::Value =
        serde_json::from_str(&run('r', "request boost --share {share} --until {end} --reason Benchmark --json"))
            .unwrap();
    for (role, line) in [
        ('a', &*format!("approve {} --revision 1", filed["id"])),
        ('r', &format!("show {}", filed["id"])),
        ('r', &format!("end {}", filed["id"])),
        ('r', "list"),
        ('a', "list --review"),
        ('r', "slots --partition cpu --nodes 4 --hours 8"),
        ('a', "why {job}"),
        ('r', "check job.sh"),
    ] {
        run(role, line);
    }
}

pub fn on_the_server() {
    let (data, other) = (scratch_folder(), scratch_folder());
    let run = |line: &str| time(berth().env("BERTH_DATA", data.path()).current_dir(&data), line);
    println!("\n| Command | ms |\n| --- | --- |");
    run("user add first --email first@example.edu");
    let began = Instant::now();
    let _portal = Process::portal(berth().arg("serve").env("BERTH_DATA", data.path()));
    println!("| `serve`, until it answers | {} |", began.elapsed().as_millis());
    run("user add ada --email ada@example.edu");
    run("token create ada");
    for rows in [200, 10_000] {
        let row = |n| format!("u{rows}x{n},Sample {n},u{rows}x{n}@example.edu,Group {rows}-{},member\n", n / 10);
        std::fs::write(
            data.path().join(format!("{rows}.csv")),
            format!("login,name,email,group,role\n{}", String::from_iter((0..rows).map(row))),
        )
        .unwrap();
        run(&format!("import roster {rows}.csv"));
    }
    for line in ["export roster", "undo", "backup backup"] {
        run(line);
    }
    time(berth().env("BERTH_DATA", other.path()).current_dir(&data), "restore backup");
}

pub fn at_rest(portal: &Process) {
    // User and system time in hundredths of a second, with that of the threads that have ended.
    let ticks = || {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", portal.id())).unwrap();
        stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>()
    };
    let before = ticks();
    std::thread::sleep(std::time::Duration::from_secs(10));
    println!("Idle, the portal takes {:.1}% of a core.\n", (ticks() - before) / 10.0);
}
