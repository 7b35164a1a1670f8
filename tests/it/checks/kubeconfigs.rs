use super::*;

const PATH: &str = "/v1/clusters/shop/kubeconfig";
const NEW_KEY: &str = "Hx4dHBsaGRgXFhUUExIREA8ODQwLCgkIBwYFBAMCAQA=";

/// A cluster whose vendor refuses cluster access, and a kubeconfig for it.
async fn private_cluster() -> (Rig, String) {
    let sim = Sim::start().await;
    let truth = sim
        .act(
            "/clusters",
            with(
                ovh(),
                json!({"denied_actions": ["kube/kubeconfig/create"], "kubernetes": pinned("web")}),
            ),
        )
        .await;
    let file =
        text(&sim.http.get("/_sim/clusters/shop/kubeconfig").await.ok()["kubeconfig"]).to_owned();
    let server = field(&file, "server").parse().unwrap();
    let rig =
        Rig::on(migrated_database().await, sim, |config| config.allowed_origins.push(server)).await;
    rig.api
        .post(
            "/v1/accounts",
            with(rig.sim.account("ovh").await, json!({"in_cluster_checks": true})),
        )
        .await
        .is(201);
    rig.api
        .post(
            "/v1/clusters",
            json!({"name": "shop", "account": "sim-ovh", "vendor_ref": truth["vendor_ref"]}),
        )
        .await
        .is(201);
    (rig, file)
}

fn field<'a>(file: &'a str, name: &str) -> &'a str {
    file.lines().find_map(|line| line.trim().strip_prefix(name)?.strip_prefix(": ")).unwrap()
}

#[tokio::test]
async fn a_supplied_kubeconfig_is_used_kept_secret_and_moved_to_a_new_key() {
    let (rig, file) = private_cluster().await;
    is(&rig.check("disruption_budgets").await, "unknown", "could not get cluster access");
    let saved_on_windows = format!("\u{feff}{}", file.replace('\n', "\r\n"));
    let stored = rig.api.put(PATH, json!({"kubeconfig": saved_on_windows})).await.is(200);
    assert_eq!(
        (text(&stored["server"]), rig.api.get(PATH).await.is(200)),
        (field(&file, "server"), stored.clone())
    );
    assert!(!rig.dump().await.contains(field(&file, "token")));

    drop(
        rig.replica(|config| config.keyring = format!("{NEW_KEY},{KEY}").parse().unwrap())
            .await
            .unwrap(),
    );
    let rotated = rig.replica(|config| config.keyring = NEW_KEY.parse().unwrap()).await.unwrap();
    let api = admin_of(&rotated);
    let budgets = async || {
        check_in(&api.post("/v1/clusters/shop/plan", to_1_34()).await.is(200), "disruption_budgets")
    };
    is(&budgets().await, "fail", "postgres");
    api.delete(PATH).await.is(204);
    is(&budgets().await, "unknown", "could not get cluster access");
    api.get(PATH).await.problem(404, "not_found");
}

#[tokio::test]
async fn a_kubeconfig_never_runs_a_command_reads_a_file_or_is_quoted() {
    let (rig, file) = private_cluster().await;
    let (folder, token) = (tempfile::tempdir().unwrap(), field(&file, "token"));
    let mark = folder.path().join("ran");
    let user = |line: &str| file.replace(&format!("token: {token}"), line);
    let beside_token = |line: &str| user(&format!("token: {token}\n    {line}"));
    let cases = [
        (beside_token("as-groups: [viewers]"), "need a user's name in the field"),
        (beside_token("password: hunter2"), "password"),
        (beside_token("client-certificate-data: AAAA"), "both"),
        (beside_token("act-as: viewer"), "field act-as"),
        (beside_token(&format!("{token}: x")), "does not know"),
        (format!("{file}  as: viewer\n"), "field as is unknown or in the wrong section"),
        (file.replace("    user: admin", "    user: admin\n    as: viewer"), "field as"),
        (format!("{file}- name: admin\n  user: {{as: viewer}}\n"), "one cluster and one user"),
        (file.replace("https://", "https://admin:hunter2@"), "in the server's URL"),
        (user(&format!("exec: {{command: touch, args: [{}]}}", mark.display())), "exec"),
        (user(&format!("tokenFile: {}", mark.display())), "tokenFile"),
        (user(&format!("client-key: {}", mark.display())), "--flatten"),
        (user("auth-provider: {name: gcp}"), "auth-provider"),
        (user("username: admin"), "basic authentication"),
        (user("token: wrong-token"), "does not accept"),
        (user(&format!("token: [{token}")), "not a kubeconfig"),
        (
            file.replace("certificate-authority-data", "certificate-authority"),
            "certificate-authority",
        ),
        (
            file.replace("    server:", "    insecure-skip-tls-verify: true\n    server:"),
            "insecure",
        ),
        (file.replace("current-context: admin", "current-context: other"), "current-context"),
        (file.replace(field(&file, "server"), "https://127.0.0.1:1"), "KRATCHET_ALLOWED_ORIGINS"),
        (file.replace(field(&file, "server"), &rig.sim.http.origin), "not an https URL"),
    ];
    for (file, cause) in cases {
        let problem =
            rig.api.put(PATH, json!({"kubeconfig": file})).await.problem(422, "invalid_request");
        mentions(&problem["detail"], cause);
        assert!(!problem.to_string().contains(token));
    }
    assert!(!mark.exists() && rig.count("kubeconfigs").await == 0);
}

#[tokio::test]
async fn fields_that_are_empty_or_change_nothing_are_accepted() {
    let (rig, file) = private_cluster().await;
    let file =
        format!("{file}    as: ''\n    as-user-extra: {{}}\n    exec: null\n    username: ''\n")
            .replace("    user: admin", "    user: admin\n    namespace: shop")
            .replace(
                "    server:",
                "    insecure-skip-tls-verify: false\n    extensions: [{name: a}]\n    server:",
            );
    rig.api.put(PATH, json!({"kubeconfig": file})).await.is(200);
}
