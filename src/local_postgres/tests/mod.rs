mod binaries;
mod killed;
mod lifecycle;

use secrecy::{ExposeSecret, SecretString};
use sqlx::{Connection, PgConnection};
use tempfile::TempDir;

/// A folder with a space in its name, which only its owner can enter. To `nobody`, it is like
/// root's home.
fn private_folder() -> TempDir {
    use std::{fs::Permissions, os::unix::fs::PermissionsExt};
    tempfile::Builder::new()
        .prefix("kratchet test ")
        .permissions(Permissions::from_mode(0o700))
        .tempdir()
        .unwrap()
}

async fn connect(url: &SecretString) -> sqlx::Result<PgConnection> {
    PgConnection::connect(url.expose_secret()).await
}

async fn execute(url: &SecretString, statement: &'static str) {
    let mut connection = connect(url).await.unwrap();
    let query = sqlx::query(statement);
    query.execute(&mut connection).await.unwrap();
}

async fn fetch_text(url: &SecretString, statement: &'static str) -> String {
    let mut connection = connect(url).await.unwrap();
    let query = sqlx::query_scalar(statement);
    query.fetch_one(&mut connection).await.unwrap()
}
