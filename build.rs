fn main() {
    // `cargo install` does not read `.cargo/config.toml`, and would check the SQL against whatever DATABASE_URL names.
    println!("cargo:rerun-if-env-changed=SQLX_OFFLINE");
    if std::env::var_os("SQLX_OFFLINE").is_none() {
        println!("cargo:rustc-env=SQLX_OFFLINE=true");
    }
    // The macros that embed these cannot see a file being added.
    for path in ["migrations", "static"] {
        println!("cargo:rerun-if-changed={path}");
    }
}
