//! The byte scanning that parsing spends its time in: one algorithm, on each CPU's vectors.

mod lookout;
#[cfg(target_arch = "aarch64")]
mod neon;
mod references;
mod scalar;
#[cfg(test)]
mod tests;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod vector;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use lookout::Lookout;
pub use references::{code_point, is_xml_char};
pub use scalar::Scalar;

use crate::error::{Error, Result};

/// The back end that every CPU of this architecture has, for code outside the hot loop.
#[cfg(target_arch = "x86_64")]
pub const BASELINE: x86::Sse2 = x86::Sse2;
#[cfg(target_arch = "aarch64")]
pub const BASELINE: neon::Neon = neon::Neon;
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
pub const BASELINE: Scalar = Scalar;

/// XML's white space.
#[inline(always)]
pub fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n')
}

/// Far quicker than `str::from_utf8` on a few bytes.
#[inline(always)]
#[allow(unsafe_code)]
pub fn ascii(bytes: &[u8]) -> Option<&str> {
    // SAFETY: ASCII is UTF-8.
    bytes.is_ascii().then(|| unsafe { str::from_utf8_unchecked(bytes) })
}

pub const VALLEY_SPAN: usize = 32 + 7;

/// The bytes at which a copy stops.
#[derive(Clone, Copy, Debug)]
pub enum Stop {
    /// `<`, `>`, `&`, and control characters other than tab and line feed.
    Text,
    /// This quote, `<`, `&`, and all control characters.
    Value(u8),
    /// Control characters other than tab and line feed.
    Verbatim,
    /// All but space, tab and line feed. No reference is decoded.
    Word,
}

/// Bytes to look for, padded so that they can be compared a vector at a time.
#[derive(Clone, Debug)]
#[repr(C)]
pub struct Literal {
    head: [u8; Self::HEAD],
    /// A bit for each byte of the head that counts.
    counted: u32,
    bytes: Box<[u8]>,
}

impl Literal {
    const HEAD: usize = 32;

    pub fn new(bytes: &[u8]) -> Self {
        let mut head = [0; Self::HEAD];
        let shared = bytes.len().min(Self::HEAD);
        head[..shared].copy_from_slice(&bytes[..shared]);
        Self { head, counted: ((1u64 << shared) - 1) as u32, bytes: bytes.into() }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    /// A short one is given from the head, which is more likely in the cache.
    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        self.head.get(..self.len()).unwrap_or(&self.bytes)
    }
}

/// A value of a type that implements this proves that the CPU can run it.
pub trait Scanner: Copy {
    /// Appends `text[at..]` to `out` up to the first `stop` byte or the end, and returns that index.
    /// References such as `&lt;` and `&#233;` are decoded on the way, and a carriage return before a
    /// line feed is dropped; neither stops it.
    fn copy(self, text: &[u8], at: usize, stop: Stop, out: &mut Vec<u8>) -> usize;

    /// Whether `text[at..]` starts with `literal`.
    fn matches(self, text: &[u8], at: usize, literal: &Literal) -> bool;

    /// The index of the first byte from `from` on that is not XML white space, or of the end.
    fn skip_space(self, bytes: &[u8], from: usize) -> usize;

    /// The first `<` from `from` on that starts a comment, CDATA or an instruction, or may start a tag of `name`.
    fn find_tag(self, text: &[u8], from: usize, name: &[u8]) -> Option<usize>;

    /// How many bytes the two start with in common.
    fn agreeing(self, a: &[u8], b: &[u8]) -> usize;

    /// A bit for each of the first 32 bytes that is no greater than any of the seven after it.
    fn valleys(self, bytes: &[u8; VALLEY_SPAN]) -> u32;
}

/// Work to compile once for each back end. `run` must be `#[inline(always)]`, or it will not get AVX2.
pub trait Kernel {
    type Output;

    fn run<S: Scanner>(self, scanner: S) -> Self::Output;
}

#[derive(Clone, Copy, Debug)]
pub enum Backend {
    Scalar,
    Baseline,
    #[cfg(target_arch = "x86_64")]
    Avx2(x86::Avx2),
}

impl Backend {
    /// Those that this CPU can run, slowest first, with their names.
    pub fn available() -> Vec<(&'static str, Self)> {
        let mut backends = vec![("scalar", Self::Scalar)];
        if cfg!(target_arch = "aarch64") {
            backends.push(("neon", Self::Baseline));
        }
        #[cfg(target_arch = "x86_64")]
        {
            backends.push(("sse2", Self::Baseline));
            backends.extend(x86::Avx2::detect().map(|proof| ("avx2", Self::Avx2(proof))));
        }
        backends
    }

    /// The fastest, unless `XML2PARQUET_SIMD` names another.
    pub fn choose() -> Result<Self> {
        let backends = Self::available();
        let Ok(wanted) = std::env::var("XML2PARQUET_SIMD") else { return Ok(backends[backends.len() - 1].1) };
        let names: Vec<_> = backends.iter().map(|(name, _)| *name).collect();
        let found = backends.iter().find(|(name, _)| *name == wanted).map(|(_, backend)| *backend);
        found.ok_or_else(|| Error::usage(format!("XML2PARQUET_SIMD must be one of {}", names.join(", "))))
    }

    /// Lets the compiler use this back end's instructions for `work`, which must be `#[inline(always)]`.
    #[inline(always)]
    pub fn vectorise<T>(self, work: impl FnOnce() -> T) -> T {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(proof) => proof.enable(work),
            _ => work(),
        }
    }

    #[inline]
    pub fn run<K: Kernel>(self, kernel: K) -> K::Output {
        #[inline(never)]
        fn apart<K: Kernel, S: Scanner>(kernel: K, scanner: S) -> K::Output {
            kernel.run(scanner)
        }
        match self {
            Self::Scalar => apart(kernel, Scalar),
            Self::Baseline => apart(kernel, BASELINE),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(proof) => proof.enable(
                #[inline(always)]
                || kernel.run(proof),
            ),
        }
    }
}
