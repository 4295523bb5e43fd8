//! Inputs made by damaging good ones. With no coverage to steer by, it mostly moves whole words
//! and lines, which keeps enough syntax to reach a parser's later steps.

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use std::ops::Range;

const KEPT: usize = 64;
const MAX_KEPT_BYTES: usize = 16 << 10;
const NUMBERS: &str =
    "0 1 2 -1 0.5 1e308 4294967296 9223372036854775807 18446744073709551615 99999999999999999999";
const VALUES: &str = r#"null true "" "é" "\u0000" [] {} [{}] [null] 7"#;
const MARKS: &str =
    "\0 \n \r \r\n \t é 😀 İ \u{FEFF} \u{A0} \u{2028} \\ \" ' ` $( ( ) [ ] { } < > & %";

pub struct Mutator {
    random: TestRng,
    /// This holds the seeds, and then recent inputs that the parser accepted.
    pool: Vec<Vec<u8>>,
    seeds: usize,
    max_bytes: usize,
}

impl Mutator {
    pub fn new(seed: u64, seeds: &[impl AsRef<[u8]>], max_bytes: usize) -> Self {
        let random = TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4));
        let pool = seeds.iter().map(|seed| seed.as_ref().into()).collect();
        Self { random, pool, seeds: seeds.len(), max_bytes }
    }

    pub fn keep(&mut self, input: Vec<u8>) {
        if input.len() <= MAX_KEPT_BYTES {
            self.pool.push(input);
        }
        if self.pool.len() > self.seeds + KEPT {
            self.pool.remove(self.seeds);
        }
    }

    pub fn next(&mut self) -> Vec<u8> {
        let mut input = self.sample();
        let limit = self.max_bytes.max(2 * input.len()).min(128 << 10);
        for _ in 0..1 << self.below(3) {
            self.damage(&mut input);
            input.truncate(limit);
        }
        input
    }

    fn below(&mut self, end: usize) -> usize {
        self.random.next_u32() as usize % end
    }

    fn sample(&mut self) -> Vec<u8> {
        let among = [self.seeds, self.pool.len()][self.below(2)];
        let at = self.below(among);
        self.pool[at].clone()
    }

    fn one_of(&mut self, words: &str) -> Vec<u8> {
        let at = self.below(words.split(' ').count());
        words.split(' ').nth(at).unwrap().into()
    }

    /// Finds the next run of such bytes, from anywhere.
    fn run(&mut self, input: &[u8], holds: fn(&u8) -> bool) -> Range<usize> {
        let from = self.below(input.len() + 1);
        let inside = from + input[from..].iter().take_while(|byte| !holds(byte)).count();
        let before = input[..inside].iter().rev().take_while(|byte| holds(byte)).count();
        inside - before..inside + input[inside..].iter().take_while(|byte| holds(byte)).count()
    }

    /// Picks a word, a line, or a few bytes.
    fn piece(&mut self, input: &[u8], kind: usize) -> Range<usize> {
        let (start, length) = match kind {
            0 => return self.run(input, |byte| byte.is_ascii_alphanumeric() || *byte == b'_'),
            1 => {
                let line = self.run(input, |byte| *byte != b'\n');
                (line.start, line.len() + 1)
            }
            _ => (self.below(input.len() + 1), 1 + self.below(8)),
        };
        start..input.len().min(start + length)
    }

    fn damage(&mut self, input: &mut Vec<u8>) {
        let kind = self.below(3);
        let piece = self.piece(input, kind);
        let before = piece.start..piece.start;
        let (place, new) = match self.below(32) {
            0..4 => (piece, Vec::new()),
            4..16 => {
                let other = self.sample();
                let taken = other[self.piece(&other, kind)].into();
                (if self.below(2) == 0 { before } else { piece }, taken)
            }
            16..20 => (self.run(input, u8::is_ascii_digit), self.one_of(NUMBERS)),
            20..23 => {
                let text = self.run(input, |byte| !b":,[]{}\n".contains(byte));
                (text, self.one_of(VALUES))
            }
            23..28 => (before, self.one_of(MARKS)),
            28..30 => (before, vec![self.below(256) as u8]),
            30 => (piece.start..input.len(), Vec::new()),
            // Repeats find deep recursion and quadratic work.
            _ => {
                let times = (1 << self.below(17)).min(self.max_bytes / piece.len().max(1));
                (before, input[piece].repeat(times))
            }
        };
        input.splice(place, new);
    }
}
