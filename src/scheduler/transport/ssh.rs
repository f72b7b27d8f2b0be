//! Running a tool on another host with the system's OpenSSH, over one shared connection.
//!
//! SSH hands a command to the account's login shell, and shells quote differently. So that shell is only asked for
//! `/bin/sh`, which reads the quoted command from its input.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use itertools::Itertools;
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::Mutex;

use super::Output;
use crate::config::Ssh;
use crate::scheduler::{Answer, Refusal};

/// These come before the user's and the system's own settings, and so beat them.
const OPTIONS: [&str; 12] = [
    "BatchMode=yes",
    "StrictHostKeyChecking=yes",
    "UpdateHostKeys=no",
    "ForwardAgent=no",
    "ForwardX11=no",
    "ClearAllForwardings=yes",
    "RemoteCommand=none",
    "ConnectTimeout=10",
    "ServerAliveInterval=5",
    "ControlMaster=auto",
    // Longer than the pause between two looks at a cluster.
    "ControlPersist=90",
    "LogLevel=ERROR",
];
/// All that `ssh` gets of Berth's own environment.
const PASSED_ON: [&str; 4] = ["PATH", "HOME", "SSH_AUTH_SOCK", "KRB5CCNAME"];
const SOCKET: &str = "socket";
/// Separates what `ssh` and the login scripts print from what the tool does.
const MARK: &str = "--- berth ---\n";

pub struct Connection {
    to: Ssh,
    /// Holds the socket of the shared connection, where no other user can reach it.
    folder: Mutex<Option<TempDir>>,
}

impl Connection {
    pub fn new(to: Ssh) -> Self {
        Self { to, folder: Mutex::default() }
    }

    pub async fn run(
        &self,
        tool: &str,
        environment: &[(&str, &str)],
        program: &str,
        arguments: &[&str],
        seconds: u32,
    ) -> Answer<Output> {
        let socket = self.connect(seconds).await?;
        self.exchange(&socket, tool, &script(environment, program, arguments, seconds)?).await
    }

    /// Gives the socket of the shared connection. Callers take turns, so that they do not each make their own.
    async fn connect(&self, seconds: u32) -> Answer<PathBuf> {
        let mut folder = self.folder.lock().await;
        if let Some(socket) = folder.as_ref().map(|folder| folder.path().join(SOCKET)).filter(|socket| socket.exists())
        {
            return Ok(socket);
        }
        let private =
            tempfile::Builder::new().prefix("berth-ssh-").permissions(PermissionsExt::from_mode(0o700)).tempdir();
        let private = private.map_err(|error| Refusal(format!("cannot make a folder for ssh: {error}")))?;
        let socket = folder.insert(private).path().join(SOCKET);
        self.exchange(&socket, "true", &script(&[], "true", &[], seconds)?).await?;
        Ok(socket)
    }

    async fn exchange(&self, socket: &Path, tool: &str, script: &str) -> Answer<Output> {
        let sent = self.send(socket, script).await.map_err(|error| Refusal(format!("cannot run ssh: {error}")))?;
        let mut output = Output::of(tool, sent);
        let (Some(stdout), Some(stderr)) = (output.stdout.find(MARK), output.stderr.find(MARK)) else {
            output.tool = "ssh".into();
            // A changed key has a long warning before the reason.
            output.stderr = output.stderr.lines().tail(3).join("\n");
            return Err(Refusal(format!("cannot reach {} by SSH: {}", self.to.host, output.refusal())));
        };
        output.stdout.drain(..stdout + MARK.len());
        output.stderr.drain(..stderr + MARK.len());
        Ok(output)
    }

    async fn send(&self, socket: &Path, script: &str) -> std::io::Result<std::process::Output> {
        let Ssh { host, user, port, identity_file, known_hosts_file } = &self.to;
        let mut options = OPTIONS.map(str::to_owned).to_vec();
        options.push(path_option("ControlPath", socket));
        options.extend(port.map(|port| format!("Port={port}")));
        options.extend(
            identity_file.iter().flat_map(|key| [path_option("IdentityFile", key), "IdentitiesOnly=yes".into()]),
        );
        options.extend(known_hosts_file.iter().map(|file| path_option("UserKnownHostsFile", file)));

        let mut ssh = Command::new("ssh");
        ssh.args(options.iter().flat_map(|option| ["-o", option])).args(["-T", "-l", user, "--", host, "/bin/sh"]);
        ssh.env_clear().envs(PASSED_ON.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        let mut ssh =
            ssh.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true).spawn()?;
        let mut input = ssh.stdin.take().expect("its input is piped");
        // If ssh has given up, writing fails too, and its own words say why.
        let write = async move { drop(input.write_all(script.as_bytes()).await) };
        tokio::join!(write, ssh.wait_with_output()).1
    }
}

/// `ssh` splits a value at spaces, and expands `%`.
fn path_option(name: &str, path: &Path) -> String {
    format!("{name}=\"{}\"", path.display().to_string().replace('%', "%%"))
}

/// The braces keep a script that was cut short from running at all. `timeout` ends the tool when Berth stops waiting.
fn script(environment: &[(&str, &str)], program: &str, arguments: &[&str], seconds: u32) -> Answer<String> {
    let settings: Vec<String> = environment.iter().map(|(name, value)| format!("{name}={value}")).collect();
    let limit = seconds.to_string();
    let words = settings.iter().map(String::as_str).chain(["timeout", "-s", "KILL", &limit, program]);
    let command = shlex::try_join(words.chain(arguments.iter().copied()))
        .map_err(|error| Refusal(format!("cannot run {program}: {error}")))?;
    let mark = MARK.trim_end();
    Ok(format!("{{ echo '{mark}'; echo '{mark}' >&2; exec /usr/bin/env -i {command} </dev/null; }}\n"))
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_script_that_is_cut_short_runs_nothing() {
        let script = script(&[("PATH", "/usr/bin:/bin")], "echo", &["delete", "user", "where", "name=a"], 5).unwrap();
        let printed = |length: usize| {
            let mut sh = std::process::Command::new("/bin/sh");
            let mut sh = sh.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
            sh.stdin.take().unwrap().write_all(&script.as_bytes()[..length]).unwrap();
            String::from_utf8(sh.wait_with_output().unwrap().stdout).unwrap()
        };
        assert_eq!(printed(script.len()), format!("{MARK}delete user where name=a\n"));
        assert!((0..script.len() - 1).all(|length| printed(length).is_empty()));
    }
}
