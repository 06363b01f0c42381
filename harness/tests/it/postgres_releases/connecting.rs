//! Start-up parameters and settings that only some releases have.

use tokio::io::AsyncWriteExt;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use crate::fixture::{PipelineFixture, run_to_exit};
use crate::postgres_safety::helpers::{TABLE, query_source, start_and_catch_up};
use crate::support::SourceKind;

fn encode_message(tag: u8, body: &[u8]) -> Vec<u8> {
    let length = u32::try_from(body.len() + 4).unwrap();
    [&[tag], &length.to_be_bytes()[..], body].concat()
}

/// Sends `reply` to every client, whatever it asks. Returns the port.
async fn serve_reply(reply: Vec<u8>) -> (u16, AbortOnDropHandle<()>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let server = tokio::spawn(async move {
        // Closing a socket with unread input would reset it before the client has read the reply.
        let mut open_sockets = Vec::new();
        while let Ok((mut socket, _)) = listener.accept().await {
            socket.write_all(&reply).await.unwrap();
            open_sockets.push(socket);
        }
    });
    (port, AbortOnDropHandle::new(server))
}

#[tokio::test]
async fn a_release_before_13_is_rejected_without_a_retry() {
    let ready = encode_message(b'Z', b"I");
    let version_row = encode_message(b'D', b"\0\x02\0\0\0\x0212\0\0\0\x01f");
    let reply_of_12 = [encode_message(b'R', &[0; 4]), ready.clone(), version_row, ready].concat();
    let reply_of_10 = encode_message(
        b'E',
        b"SFATAL\0C42704\0Munrecognized configuration parameter \"jit\"\0\0",
    );
    let mut pipeline = PipelineFixture::create(SourceKind::Postgres, "pgr_too_old", TABLE).await;

    for (reply, evidence) in [(reply_of_12, "version 12"), (reply_of_10, "jit")] {
        let (port, _server) = serve_reply(reply).await;
        pipeline.configure(&format!("port: {port}\njdbc.properties.sslmode: disable"), "", "");

        pipeline.start(&[]);
        pipeline.expect_stop(&[evidence, "upgrade it to 13 or later"]).await;
        let doctor = run_to_exit(pipeline.build_command("doctor", &[])).await;
        assert!(
            doctor.exits(1).stdout.contains("upgrade it to 13 or later"),
            "{}",
            doctor.stdout
        );
    }
}

#[tokio::test]
async fn the_timeouts_of_newer_releases_are_disabled() {
    // The trigger runs in the replicator's session, when that creates the publication.
    let setup = format!(
        "{TABLE}; CREATE TABLE public.timeouts (idle_session text, transaction text); \
         CREATE FUNCTION record_timeouts() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN \
             INSERT INTO public.timeouts \
             VALUES (current_setting('idle_session_timeout'), current_setting('transaction_timeout')); END $$; \
         CREATE EVENT TRIGGER record_timeouts ON ddl_command_end WHEN TAG IN ('CREATE PUBLICATION') \
             EXECUTE FUNCTION record_timeouts(); \
         ALTER DATABASE pgr_timeouts SET idle_session_timeout = '1h'; \
         ALTER DATABASE pgr_timeouts SET transaction_timeout = '1h'"
    );
    let mut pipeline = PipelineFixture::create(SourceKind::Postgres18, "pgr_timeouts", &setup).await;

    start_and_catch_up(&mut pipeline, &[]).await;

    assert_eq!(query_source(&mut pipeline, "TABLE public.timeouts").await, "0,0");
}
