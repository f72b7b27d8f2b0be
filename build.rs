fn main() {
    // The macros that embed these cannot see a file being added.
    for path in ["migrations", "static"] {
        println!("cargo:rerun-if-changed={path}");
    }
}
