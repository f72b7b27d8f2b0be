//! A real LDAP server, with TLS. It needs `slapd` and `ldap-utils`.

use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use super::process::{self, Process, shell};

pub const PASSWORD: &str = "a sample password";
const BASE: &str = "dc=example,dc=edu";

pub struct Slapd {
    folder: TempDir,
    pub port: u16,
    pub tls_port: u16,
    _process: Process,
}

impl Slapd {
    pub async fn start() -> Self {
        let (folder, port, tls_port) = (process::scratch_folder(), process::free_port(), process::free_port());
        super::tls::make_certificates(folder.path());
        let schemas =
            ["core", "cosine", "inetorgperson"].map(|name| format!("include /etc/ldap/schema/{name}.schema\n"));
        // `bind_anon_dn` takes a name with an empty password, as Active Directory does.
        let settings = format!(
            "modulepath /usr/lib/ldap\nmoduleload back_mdb\nmoduleload memberof\nallow bind_anon_dn\n\
             TLSCertificateFile server.pem\nTLSCertificateKeyFile server.key\n\
             database mdb\nsuffix {BASE}\nrootdn cn=root,{BASE}\nrootpw root\ndirectory .\noverlay memberof\n"
        );
        std::fs::write(folder.path().join("slapd.conf"), schemas.concat() + &settings).unwrap();
        let (mut command, urls) =
            (Command::new("slapd"), format!("ldap://127.0.0.1:{port} ldaps://127.0.0.1:{tls_port}"));
        command.current_dir(&folder).args(["-d", "0", "-f", "slapd.conf", "-h", &urls]);
        let server = Self { _process: Process::listening_on(&mut command, port).await, folder, port, tls_port };
        server.change(&format!("dn: {BASE}\nobjectClass: domain\ndc: example"));
        server
    }

    pub fn authority(&self) -> PathBuf {
        self.folder.path().join("ca.pem")
    }

    pub fn change(&self, ldif: &str) {
        std::fs::write(self.folder.path().join("change.ldif"), ldif).unwrap();
        let url = format!("ldap://127.0.0.1:{}", self.port);
        shell(self.folder.path(), &format!("ldapmodify -a -x -H {url} -D cn=root,{BASE} -w root -f change.ldif"));
    }

    pub fn add_person(&self, login: &str) {
        self.change(&format!(
            "dn: uid={login},{BASE}\nobjectClass: inetOrgPerson\ncn: Sample {login}\nsn: Sample\n\
             mail: {login}@directory.example.edu\nuserPassword: {PASSWORD}"
        ));
    }

    pub fn add_group(&self, name: &str, login: &str) {
        self.change(&format!("dn: cn={name},{BASE}\nobjectClass: groupOfNames\nmember: uid={login},{BASE}"));
    }

    pub fn remove(&self, name: &str) {
        self.change(&format!("dn: {name},{BASE}\nchangetype: delete"));
    }
}
