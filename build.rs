fn main() {
    println!("cargo::rerun-if-changed=migrations");
    println!("cargo::rerun-if-changed=src/console/assets");
    println!("cargo::rerun-if-env-changed=SQLX_OFFLINE");
    // DATABASE_URL is also the service's own setting, and a build must not connect to it.
    if std::env::var_os("SQLX_OFFLINE").is_none() {
        println!("cargo::rustc-env=SQLX_OFFLINE=true");
    }
}
