use std::collections::VecDeque;

use crate::backend::{Fields, TransactionStatus, tag};
use crate::{Frame, ProtocolError};

/// What the client has written, as far as the replies are concerned.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Request {
    /// An execution with no Sync behind it.
    Execute,
    /// An execution and a Sync, or a Query.
    Statement,
    /// A Sync, alone or behind Close and Parse.
    Sync,
}

/// What a frame means for the requests on the wire. `L` is the label given with the request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reply<'a, L> {
    /// Nothing that changes an outcome.
    Nothing,
    /// The body of a RowDescription.
    Columns(&'a [u8]),
    /// The body of a DataRow.
    Row(&'a [u8]),
    /// One result ended with this command tag. It retired the request if that had no Sync.
    Complete {
        command_tag: &'a [u8],
        retired: Option<L>,
    },
    /// The request failed after this many results. The server skips the rest of the segment.
    Failed {
        label: L,
        results: u32,
        error: Fields<'a>,
    },
    /// The segment that this request closed is over.
    Ready {
        label: L,
        status: TransactionStatus,
    },
    Notice(Fields<'a>),
    /// The server is ending the session.
    Fatal(Fields<'a>),
    /// The server awaits the rows of a COPY.
    CopyIn,
    /// The rows of a COPY follow.
    CopyOut,
    /// The server has started to replicate.
    CopyBoth,
    /// The body of a CopyData.
    CopyData(&'a [u8]),
}

/// Matches a connection's replies to its requests, which the server answers in order.
///
/// Call [`expect`](Self::expect) for each request written and [`handle`](Self::handle) for each
/// frame read. A *segment* is the requests up to and including a Sync.
#[derive(Debug)]
pub struct Pipeline<L> {
    pending: VecDeque<(Request, L)>,
    /// Results received for the oldest request.
    results: u32,
    /// An error was received, so nothing is answered until the next Sync.
    skipping: bool,
    segment_open: bool,
}

impl<L> Default for Pipeline<L> {
    fn default() -> Self {
        Self { pending: VecDeque::new(), results: 0, skipping: false, segment_open: false }
    }
}

impl<L: Copy> Pipeline<L> {
    #[inline(always)]
    pub fn expect(&mut self, request: Request, label: L) {
        self.segment_open = request == Request::Execute;
        self.pending.push_back((request, label));
    }

    /// Whether executions have been written since the last Sync.
    pub fn is_segment_open(&self) -> bool {
        self.segment_open
    }

    pub fn is_empty(&self) -> bool {
        self.pending.is_empty()
    }

    /// The label of the request that the server is working on.
    pub fn oldest(&self) -> Option<L> {
        self.pending.front().map(|&(_, label)| label)
    }

    #[inline(always)]
    pub fn handle<'a>(&mut self, frame: Frame<'a>) -> Result<Reply<'a, L>, ProtocolError> {
        let out_of_turn = ProtocolError::OutOfTurn(frame.tag);
        Ok(match frame.tag {
            tag::BIND_COMPLETE => Reply::Nothing,
            tag::DATA_ROW => Reply::Row(frame.body),
            tag::COMMAND_COMPLETE | tag::EMPTY_QUERY_RESPONSE => {
                let retired = match self.pending.front() {
                    Some((Request::Statement, _)) => {
                        self.results = self.results.saturating_add(1);
                        None
                    }
                    Some((Request::Execute, _)) => self.pending.pop_front().map(|(_, label)| label),
                    Some((Request::Sync, _)) | None => return Err(out_of_turn),
                };
                let command_tag = frame.body.strip_suffix(&[0]).unwrap_or(frame.body);
                Reply::Complete { command_tag, retired }
            }
            tag::READY_FOR_QUERY => {
                let status = TransactionStatus::decode(frame.body)?;
                Reply::Ready { label: self.end_segment().ok_or(out_of_turn)?, status }
            }
            _ => return self.handle_rare(frame),
        })
    }

    /// Whether the oldest request has had neither a result nor an error yet.
    #[inline(always)]
    pub fn is_between_results(&self) -> bool {
        self.results == 0 && !self.skipping
    }

    /// The oldest requests were statements, whose replies [`take_success`] took while the pipeline
    /// was [between results](Self::is_between_results). Retires as many of those as it holds, and
    /// says how many.
    pub fn retire_statements(&mut self, count: usize) -> usize {
        let count = count.min(self.pending.len());
        debug_assert!(self.pending.range(..count).all(|it| it.0 == Request::Statement));
        self.pending.drain(..count);
        count
    }

    fn handle_rare<'a>(&mut self, frame: Frame<'a>) -> Result<Reply<'a, L>, ProtocolError> {
        Ok(match frame.tag {
            tag::ROW_DESCRIPTION => Reply::Columns(frame.body),
            tag::ERROR_RESPONSE => {
                let error = Fields(frame.body);
                match self.oldest() {
                    Some(label) if !error.is_fatal() => {
                        self.skipping = true;
                        Reply::Failed { label, results: self.results, error }
                    }
                    _ => Reply::Fatal(error),
                }
            }
            tag::NOTICE_RESPONSE => Reply::Notice(Fields(frame.body)),
            tag::COPY_IN_RESPONSE => Reply::CopyIn,
            tag::COPY_OUT_RESPONSE => Reply::CopyOut,
            tag::COPY_BOTH_RESPONSE => Reply::CopyBoth,
            tag::COPY_DATA => Reply::CopyData(frame.body),
            tag::PARSE_COMPLETE
            | tag::COPY_DONE
            | tag::CLOSE_COMPLETE
            | tag::NO_DATA
            | tag::PARAMETER_STATUS
            | tag::NOTIFICATION_RESPONSE => Reply::Nothing,
            other => return Err(ProtocolError::OutOfTurn(other)),
        })
    }

    /// Retires the oldest segment. `None` if a statement in it got neither result nor error,
    /// which must never pass for a success.
    #[inline]
    fn end_segment(&mut self) -> Option<L> {
        let skipping = std::mem::take(&mut self.skipping);
        let results = std::mem::take(&mut self.results);
        loop {
            match self.pending.pop_front()? {
                (Request::Execute, _) if skipping => {}
                (Request::Statement, label) if skipping || results > 0 => return Some(label),
                (Request::Sync, label) => return Some(label),
                _ => return None,
            }
        }
    }
}

/// If `input` starts with the whole reply to a prepared statement that succeeded outside a block,
/// takes it off and returns its command tag. This does in one step what scanning would.
#[inline(always)]
pub fn take_success<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    const BIND_COMPLETE: [u8; 5] = *b"2\0\0\0\x04";
    /// The command tag's terminator, and ReadyForQuery.
    const END: [u8; 7] = *b"\0Z\0\0\0\x05I";
    const TAG_LEN_MAX: usize = 64;
    let mut rest = input.strip_prefix(&BIND_COMPLETE)?;
    loop {
        let (&[tag, ref length @ ..], after) = rest.split_first_chunk::<5>()?;
        let body_len = (u32::from_be_bytes(*length) as usize).wrapping_sub(4);
        if tag == tag::COMMAND_COMPLETE {
            let tag_len = body_len.wrapping_sub(1);
            if tag_len >= TAG_LEN_MAX {
                return None;
            }
            let (command_tag, after) = after.split_at_checked(tag_len)?;
            *input = after.strip_prefix(&END)?;
            return Some(command_tag);
        }
        if tag != tag::DATA_ROW && !is_description(tag, body_len) {
            return None;
        }
        rest = after.get(body_len..)?;
    }
}

/// It is out of line, so that a row is told apart by one comparison.
#[cold]
#[inline(never)]
fn is_description(tag: u8, body_len: usize) -> bool {
    matches!((tag, body_len), (tag::ROW_DESCRIPTION, _) | (tag::NO_DATA, 0))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Rows, Scanner};

    const COMPLETE: Frame = Frame { tag: b'C', body: b"BEGIN\0" };
    const ERROR: Frame = Frame { tag: b'E', body: b"VERROR\0C40001\0\0" };
    const READY: Frame = Frame { tag: b'Z', body: b"I" };

    fn pipeline(requests: &[Request]) -> Pipeline<usize> {
        let mut pipeline = Pipeline::default();
        for (label, &request) in requests.iter().enumerate() {
            pipeline.expect(request, label);
        }
        pipeline
    }

    #[test]
    fn an_error_skips_the_rest_of_its_segment_only() {
        use Request::{Execute, Statement, Sync};
        let mut pipeline = pipeline(&[Execute, Execute, Execute, Sync, Statement]);
        let complete = Reply::Complete { command_tag: b"BEGIN", retired: Some(0) };
        assert_eq!(pipeline.handle(COMPLETE), Ok(complete));
        assert!(matches!(pipeline.handle(ERROR), Ok(Reply::Failed { label: 1, .. })));
        assert!(matches!(pipeline.handle(READY), Ok(Reply::Ready { label: 3, .. })));
        assert_eq!(pipeline.oldest(), Some(4));
    }

    #[test]
    fn only_a_whole_plain_success_is_taken_at_once() {
        let success = b"2\0\0\0\x04D\0\0\0\x06\0\0C\0\0\0\x0dSELECT 1\0Z\0\0\0\x05I";
        let taken = |mut input: &[u8]| (take_success(&mut input).map(<[u8]>::to_vec), input.len());
        assert_eq!(taken(success), (Some(b"SELECT 1".to_vec()), 0));
        for len in 0..success.len() {
            assert_eq!(taken(&success[..len]), (None, len));
        }
        let in_block = [&success[..success.len() - 1], b"T"].concat();
        assert_eq!(taken(&in_block), (None, success.len()));
    }

    /// Mostly what a success looks like, with something out of place now and then.
    fn random_reply(rng: &mut fastrand::Rng) -> Vec<u8> {
        let mut reply = Vec::new();
        for usual in *b"2TDDCZ" {
            let tag =
                if rng.u8(..12) == 0 { *rng.choice(b"12CDEINSTZdns").unwrap() } else { usual };
            let body = match tag {
                b'Z' => vec![*rng.choice(b"IIIITE").unwrap()],
                b'C' => [vec![b'x'; rng.usize(..70)], vec![0]].concat(),
                b'D' | b'T' | b'E' | b'N' | b'S' | b'd' => vec![rng.u8(..); rng.usize(..20)],
                _ => Vec::new(),
            };
            if b"2CZ".contains(&usual) || rng.bool() {
                crate::frontend::message(&mut reply, tag, |out| out.extend(body));
            }
        }
        let at = rng.usize(..reply.len());
        match rng.u8(..8) {
            0 => reply[at] = rng.u8(..),
            1 => reply.truncate(at),
            2 => reply.extend_from_within(..at),
            _ => {}
        }
        reply
    }

    #[test]
    fn what_is_taken_at_once_is_what_the_scanner_would_find() {
        let mut taken = 0;
        for seed in 0..20_000 {
            let rng = &mut fastrand::Rng::with_seed(seed);
            let requests = &[Request::Statement, Request::Sync][..rng.usize(1..=2)];
            let (mut quick, mut slow) = (pipeline(requests), pipeline(requests));
            if let Some(earlier) = [COMPLETE, ERROR].get(rng.usize(..12)) {
                assert_eq!(quick.handle(*earlier), slow.handle(*earlier));
            }
            let reply = random_reply(rng);
            let (mut quick_rest, mut slow_rest) = (&reply[..], &reply[..]);
            if quick.is_between_results()
                && let Some(quick_tag) = take_success(&mut quick_rest)
            {
                quick.retire_statements(1);
                taken += 1;
                let (mut scanner, mut tags) = (Scanner::default(), Vec::new());
                loop {
                    let frame = scanner.next(&mut slow_rest, Rows::Skip).unwrap().unwrap();
                    match slow.handle(frame).unwrap() {
                        Reply::Nothing | Reply::Columns(_) | Reply::Row(_) => {}
                        Reply::Complete { command_tag, retired: None } => {
                            tags.push(command_tag.to_vec())
                        }
                        Reply::Ready { label: 0, status: TransactionStatus::Idle } => break,
                        other => panic!("seed {seed}: {other:?}"),
                    }
                }
                assert_eq!(tags, [quick_tag], "seed {seed}");
            }
            assert_eq!(quick_rest, slow_rest, "seed {seed}");
            assert_eq!(format!("{quick:?}"), format!("{slow:?}"), "seed {seed}");
        }
        assert!((2000..10_000).contains(&taken), "{taken}");
    }

    #[test]
    fn an_error_may_follow_a_result() {
        let mut pipeline = pipeline(&[Request::Statement]);
        pipeline.handle(COMPLETE).unwrap();
        assert!(matches!(pipeline.handle(ERROR), Ok(Reply::Failed { label: 0, results: 1, .. })));
    }

    #[test]
    fn ready_without_a_result_is_no_success() {
        for requests in [&[][..], &[Request::Statement], &[Request::Execute, Request::Sync]] {
            assert_eq!(pipeline(requests).handle(READY), Err(ProtocolError::OutOfTurn(b'Z')));
        }
    }

    #[test]
    fn an_error_that_answers_nothing_is_fatal() {
        assert!(matches!(pipeline(&[]).handle(ERROR), Ok(Reply::Fatal(_))));
    }
}
