//! Any bytes from a server mean the same to the scanner and the pipeline, however they are split,
//! and to the shortcut for successes.

#![no_main]

use rawbench_protocol::backend::{TransactionStatus, column_names, column_values};
use rawbench_protocol::{Pipeline, Reply, Request, Rows, Scanner, take_success};

libfuzzer_sys::fuzz_target!(|input: ([u8; 12], [u8; 4], bool, &[u8])| {
    let (requests, read_lens, keep, stream) = input;
    let rows = if keep { Rows::Keep } else { Rows::Skip };
    let (mut rest, mut read_lens) = (stream, read_lens.iter().cycle());
    let uneven = std::iter::from_fn(|| {
        let len = rest.len().min(usize::from(read_lens.next()? % 32) + 1);
        rest.split_off(..len).filter(|read| !read.is_empty())
    });

    let whole = transcript(&requests, rows, [stream]);
    assert_eq!(transcript(&requests, rows, uneven), whole);
    assert_eq!(transcript(&requests, rows, stream.chunks(1)), whole);
    check_shortcut(stream);
});

/// What the shortcut takes, the long way finds to be one statement's success.
fn check_shortcut(stream: &[u8]) {
    let mut rest = stream;
    let Some(taken_tag) = take_success(&mut rest) else {
        return assert_eq!(rest, stream);
    };
    let mut taken = &stream[..stream.len() - rest.len()];
    let (mut scanner, mut pipeline) = (Scanner::default(), Pipeline::default());
    pipeline.expect(Request::Statement, 0);
    while let Some(frame) = scanner.next(&mut taken, Rows::Skip).unwrap() {
        match pipeline.handle(frame).unwrap() {
            Reply::Nothing | Reply::Columns(_) | Reply::Row(_) => {}
            Reply::Complete { command_tag, .. } => assert_eq!(command_tag, taken_tag),
            reply => assert_eq!(reply, Reply::Ready { label: 0, status: TransactionStatus::Idle }),
        }
    }
    assert!(pipeline.is_empty() && !scanner.is_mid_message());
}

/// Every reply, up to the first error.
fn transcript<'a>(
    requests: &[u8],
    rows: Rows,
    reads: impl IntoIterator<Item = &'a [u8]>,
) -> Vec<String> {
    const KINDS: [Request; 3] = [Request::Execute, Request::Statement, Request::Sync];
    let (mut scanner, mut pipeline) = (Scanner::default(), Pipeline::default());
    for (label, &kind) in requests.iter().enumerate() {
        pipeline.expect(KINDS[usize::from(kind) % KINDS.len()], label);
    }
    let mut lines = Vec::new();
    for mut read in reads {
        while let Some(frame) = scanner.next(&mut read, rows).transpose() {
            match frame.and_then(|frame| pipeline.handle(frame)) {
                Ok(reply) => lines.push(decode(reply)),
                Err(error) => return [lines, vec![error.to_string()]].concat(),
            }
        }
        assert!(read.is_empty());
    }
    lines.push(format!("mid-message: {}", scanner.is_mid_message()));
    lines
}

fn decode(reply: Reply<'_, usize>) -> String {
    match reply {
        Reply::Columns(body) => format!("{:?}", column_names(body).collect::<Result<Vec<_>, _>>()),
        Reply::Row(body) => format!("{:?}", column_values(body).collect::<Result<Vec<_>, _>>()),
        Reply::Failed { label, error, .. } => {
            format!("{label} {} {}", error.code(), error.to_diagnostic())
        }
        Reply::Notice(fields) | Reply::Fatal(fields) => fields.to_diagnostic().to_string(),
        other => format!("{other:?}"),
    }
}
