//! A real OpenSSH server on loopback, which lets root in with a key of its own.

use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use super::process::{self, Process};

pub struct Sshd {
    folder: TempDir,
    port: u16,
    process: Option<Process>,
}

impl Sshd {
    /// `greeting` is a shell line that runs at each login, as a site's scripts do.
    pub async fn start(greeting: &str) -> Self {
        let mut sshd = Self { folder: process::scratch_folder(), port: process::free_port(), process: None };
        // The space and the percent sign are special to ssh.
        for key in ["host", "other", "my 100% key"] {
            let made =
                Command::new("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "", "-f"]).arg(sshd.file(key)).status();
            assert!(made.unwrap().success());
        }
        sshd.trust("host");
        let key = std::fs::read_to_string(sshd.file("my 100% key.pub")).unwrap();
        let authorized = format!("restrict,from=\"127.0.0.1\",command=\"{greeting}; /bin/sh\" {key}");
        std::fs::write(sshd.file("authorized"), authorized).unwrap();
        let folder = sshd.folder.path().display();
        let settings = format!(
            "ListenAddress 127.0.0.1:{}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/authorized\nPidFile none\nStrictModes no\n\
             PasswordAuthentication no\n",
            sshd.port
        );
        std::fs::write(sshd.file("settings"), settings).unwrap();
        std::fs::create_dir_all("/run/sshd").unwrap();
        sshd.listen().await;
        sshd
    }

    fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub async fn listen(&mut self) {
        // With its own process namespace, the sessions end with it.
        let mut command = Command::new("unshare");
        command
            .args(["--pid", "--fork", "--kill-child", "/usr/sbin/sshd", "-D", "-f"])
            .arg(self.file("settings"))
            .arg("-E")
            .arg(self.file("log"));
        self.process = Some(Process::listening_on(&mut command, self.port).await);
    }

    pub fn stop(&mut self) {
        self.process = None;
    }

    /// Makes the key `host` or `other` the one that Berth expects, or with any other name none.
    pub fn trust(&self, key: &str) {
        let known = std::fs::read_to_string(self.file(&format!("{key}.pub")))
            .map(|key| format!("[127.0.0.1]:{} {key}", self.port));
        std::fs::write(self.file("known"), known.unwrap_or_default()).unwrap();
    }

    pub fn logins(&self) -> usize {
        std::fs::read_to_string(self.file("log")).unwrap().matches("Accepted publickey").count()
    }

    /// A line for a `[[cluster]]`.
    pub fn setting(&self) -> String {
        let folder = self.folder.path().display();
        format!(
            "ssh = {{ host = '127.0.0.1', user = 'root', port = {}, identity_file = '{folder}/my 100% key', known_hosts_file = '{folder}/known' }}\n",
            self.port
        )
    }
}
