use crate::rig::*;

const COMMITTED: &str = include_str!("../../openapi/kratchet.json");

#[tokio::test]
async fn the_committed_document_is_the_one_that_is_served() {
    let served = Rig::new().await.api.get("/openapi.json").await.is(200);
    assert!(
        served == serde_json::from_str::<Value>(COMMITTED).unwrap(),
        "openapi/kratchet.json is out of date; run: cargo run -- openapi > openapi/kratchet.json"
    );
}

#[test]
fn every_reference_resolves_and_every_request_body_has_an_example() {
    let document: Value = serde_json::from_str(COMMITTED).unwrap();
    let targets = |text: &str| {
        let references = text.split("\"#").skip(1).map(|rest| rest.split_once('"').unwrap().0);
        references
            .map(|pointer| document.pointer(pointer).expect(pointer).clone())
            .collect::<Vec<_>>()
    };
    assert!(targets(COMMITTED).len() > 50);
    let operations = document["paths"]
        .as_object()
        .unwrap()
        .values()
        .flat_map(|item| item.as_object().unwrap().values());
    for schema in operations.flat_map(|operation| targets(&operation["requestBody"].to_string())) {
        assert!(schema["example"].is_object(), "{schema}");
    }
}

#[test]
fn a_list_has_items_of_the_type_that_reading_one_gives() {
    let document: Value = serde_json::from_str(COMMITTED).unwrap();
    assert_eq!(
        document["components"]["schemas"]["List_Cluster"]["properties"]["items"]["items"],
        json!({"$ref": "#/components/schemas/Cluster"})
    );
}
