//! upsi's C ABI (protocols/plugin/upsi_oprf.h) in safe Rust. You need not change this file.
#![allow(dead_code)]

use std::ffi::{c_void, CString};
use std::os::raw::{c_char, c_int};
use std::{ptr, slice};

pub type Block = [u8; 16];

/// upsi has been told the cause.
#[derive(Debug)]
pub struct Failed(());
pub type Result<T> = std::result::Result<T, Failed>;

/// `settings` has a value for each of `Info::parameters`, in their order.
pub trait Prf: Sized + Sync {
    /// From the system's randomness. Not called for CLIENT_KEY.
    fn new_key(settings: &[u64]) -> Result<Vec<u8>>;
    fn new(settings: &[u64], key: &[u8]) -> Result<Self>;
    /// Replaces each item by its value.
    fn evaluate(&self, items: &mut [Block]) -> Result<()>;
}

pub trait Server: Sized + Send {
    /// For CLIENT_KEY, `key` is empty.
    fn new(settings: &[u64], key: &[u8]) -> Result<Self>;
    /// Precomputes for `capacity` items.
    fn base(&mut self, session: &mut Session, capacity: usize) -> Result<()>;
    /// Answers one request, and must refuse one for more than is left.
    fn online(&mut self, session: &mut Session) -> Result<()>;
    /// For CLIENT_KEY: this client's key, after its one request.
    fn client_key(&self) -> Result<Vec<u8>> {
        fail("this OPRF has no key for each client")
    }
}

pub trait Client: Sized + Send {
    fn new(settings: &[u64]) -> Result<Self>;
    fn base(&mut self, session: &mut Session, capacity: usize) -> Result<()>;
    /// Replaces each item by its value.
    fn online(&mut self, session: &mut Session, items: &mut [Block]) -> Result<()>;
}

pub const NEEDS_OT: u32 = 1;
pub const CLIENT_KEY: u32 = 2;
pub const MALICIOUS_CLIENT: u32 = 4;

pub struct Parameter {
    pub name: &'static str,
    pub help: &'static str,
    pub default: u64,
    pub range: std::ops::RangeInclusive<u64>,
}

#[derive(Default)]
pub struct Info {
    pub name: &'static str,
    pub summary: &'static str,
    pub caveat: &'static str,
    pub flags: u32,
    pub parameters: Vec<Parameter>,
    /// So many bytes at the start of a key are no secret.
    pub public_key_bytes: usize,
}

extern "C" {
    fn upsi_fail(message: *const c_char) -> c_int;
    fn upsi_append(to: Handle, bytes: *const u8, size: usize) -> c_int;
    fn upsi_random(bytes: *mut u8, size: usize) -> c_int;
    fn upsi_sha256(bytes: *const u8, size: usize, digest: *mut u8);
    fn upsi_threads(session: Handle) -> usize;
    fn upsi_send(session: Handle, bytes: *const u8, size: usize) -> c_int;
    fn upsi_receive(session: Handle, bytes: *mut u8, size: usize, received: *mut usize) -> c_int;
    fn upsi_ot_send(session: Handle, blocks: usize, delta: *const u8, rows: *mut Block, id: *mut u8) -> c_int;
    fn upsi_ot_receive(session: Handle, blocks: usize, choices: *mut Block, rows: *mut Block, id: *mut u8) -> c_int;
}

type Handle = *mut c_void;

fn checked(status: c_int) -> Result<()> {
    (status == 0).then_some(()).ok_or(Failed(()))
}

fn c_text(text: &str) -> CString {
    CString::new(text.replace('\0', " ")).unwrap_or_default()
}

pub fn fail<T>(message: &str) -> Result<T> {
    unsafe { upsi_fail(c_text(message).as_ptr()) };
    Err(Failed(()))
}

pub fn random(bytes: &mut [u8]) -> Result<()> {
    checked(unsafe { upsi_random(bytes.as_mut_ptr(), bytes.len()) })
}

pub fn sha256(bytes: &[u8]) -> [u8; 32] {
    let mut digest = [0; 32];
    unsafe { upsi_sha256(bytes.as_ptr(), bytes.len(), digest.as_mut_ptr()) };
    digest
}

/// The sender's OT number i has the messages rows[i] and rows[i] ⊕ Δ. The receiver's rows[i] is
/// the one that bit i of `choices` chose.
pub struct Ots {
    pub rows: Vec<Block>,
    pub choices: Vec<Block>,
    pub session_id: [u8; 32],
}

/// The line to the other party. A message is a list of values of N bytes each.
pub struct Session(Handle);

impl Session {
    pub fn threads(&self) -> usize {
        unsafe { upsi_threads(self.0) }
    }

    pub fn send<const N: usize>(&mut self, values: &[[u8; N]]) -> Result<()> {
        checked(unsafe { upsi_send(self.0, values.as_ptr().cast(), N * values.len()) })
    }

    pub fn receive<const N: usize>(&mut self, values: &mut [[u8; N]]) -> Result<()> {
        checked(unsafe { upsi_receive(self.0, values.as_mut_ptr().cast(), N * values.len(), ptr::null_mut()) })
    }

    pub fn receive_at_most<const N: usize>(&mut self, most: usize) -> Result<Vec<[u8; N]>> {
        let (mut values, mut size) = (vec![[0; N]; most], 0);
        checked(unsafe { upsi_receive(self.0, values.as_mut_ptr().cast(), N * most, &mut size) })?;
        if size % N != 0 {
            return fail("a message ends in the middle of a value");
        }
        values.truncate(size / N);
        Ok(values)
    }

    /// 128·blocks correlated OTs. `delta` must be new.
    pub fn send_ots(&mut self, blocks: usize, delta: &Block) -> Result<Ots> {
        let (mut rows, mut session_id) = (vec![[0; 16]; 128 * blocks], [0; 32]);
        checked(unsafe { upsi_ot_send(self.0, blocks, delta.as_ptr(), rows.as_mut_ptr(), session_id.as_mut_ptr()) })?;
        Ok(Ots { rows, choices: Vec::new(), session_id })
    }

    pub fn receive_ots(&mut self, blocks: usize) -> Result<Ots> {
        let (mut rows, mut choices, mut id) = (vec![[0; 16]; 128 * blocks], vec![[0; 16]; blocks], [0; 32]);
        checked(unsafe { upsi_ot_receive(self.0, blocks, choices.as_mut_ptr(), rows.as_mut_ptr(), id.as_mut_ptr()) })?;
        Ok(Ots { rows, choices, session_id: id })
    }
}

/// Where there are scalars, there is one for each point, or one for all.
pub mod ristretto255 {
    use super::{c_int, checked, Block, Result};

    pub type Scalar = [u8; 32];
    pub type Point = [u8; 32];

    extern "C" {
        fn upsi_ristretto255_random_scalars(scalars: *mut Scalar, count: usize) -> c_int;
        fn upsi_ristretto255_invert(scalars: *mut Scalar, count: usize) -> c_int;
        fn upsi_ristretto255_multiply(scalars: *const Scalar, n: usize, points: *mut Point, count: usize) -> c_int;
        fn upsi_ristretto255_hash_and_multiply(
            scalars: *const Scalar,
            n: usize,
            items: *const Block,
            points: *mut Point,
            count: usize,
        ) -> c_int;
    }

    pub fn random_scalars(count: usize) -> Result<Vec<Scalar>> {
        let mut scalars = vec![[0; 32]; count];
        checked(unsafe { upsi_ristretto255_random_scalars(scalars.as_mut_ptr(), count) })?;
        Ok(scalars)
    }

    pub fn invert(scalars: &mut [Scalar]) -> Result<()> {
        checked(unsafe { upsi_ristretto255_invert(scalars.as_mut_ptr(), scalars.len()) })
    }

    pub fn multiply(scalars: &[Scalar], points: &mut [Point]) -> Result<()> {
        let count = points.len();
        checked(unsafe { upsi_ristretto255_multiply(scalars.as_ptr(), scalars.len(), points.as_mut_ptr(), count) })
    }

    pub fn hash_and_multiply(scalars: &[Scalar], items: &[Block]) -> Result<Vec<Point>> {
        let mut points = vec![[0; 32]; items.len()];
        let (from, to) = (items.as_ptr(), points.as_mut_ptr());
        checked(unsafe {
            upsi_ristretto255_hash_and_multiply(scalars.as_ptr(), scalars.len(), from, to, items.len())
        })?;
        Ok(points)
    }
}

#[repr(C)]
struct RawParameter(*const c_char, *const c_char, u64, u64, u64);

#[repr(C)]
pub struct Table {
    abi: u32,
    flags: u32,
    texts: [*const c_char; 3],
    parameters: *const RawParameter,
    parameter_count: usize,
    public_key_bytes: usize,
    new_key: unsafe extern "C" fn(*const u64, usize, Handle) -> c_int,
    prf_new: unsafe extern "C" fn(*const u64, usize, *const u8, usize) -> Handle,
    prf_evaluate: unsafe extern "C" fn(Handle, *mut Block, usize) -> c_int,
    prf_free: unsafe extern "C" fn(Handle),
    server_new: unsafe extern "C" fn(*const u64, usize, *const u8, usize) -> Handle,
    server_base: unsafe extern "C" fn(Handle, Handle, usize) -> c_int,
    server_online: unsafe extern "C" fn(Handle, Handle) -> c_int,
    client_key: unsafe extern "C" fn(Handle, Handle) -> c_int,
    server_free: unsafe extern "C" fn(Handle),
    client_new: unsafe extern "C" fn(*const u64, usize) -> Handle,
    client_base: unsafe extern "C" fn(Handle, Handle, usize) -> c_int,
    client_online: unsafe extern "C" fn(Handle, Handle, *mut Block, usize) -> c_int,
    client_free: unsafe extern "C" fn(Handle),
}

/// The table lasts as long as the program.
pub fn table<P: Prf, S: Server, C: Client>(info: Info) -> *const Table {
    let keep = |text| c_text(text).into_raw() as *const c_char;
    let raw = |p: &Parameter| RawParameter(keep(p.name), keep(p.help), p.default, *p.range.start(), *p.range.end());
    Box::into_raw(Box::new(Table {
        abi: 1,
        flags: info.flags,
        texts: [info.name, info.summary, info.caveat].map(keep),
        parameters: info.parameters.iter().map(raw).collect::<Vec<_>>().leak().as_ptr(),
        parameter_count: info.parameters.len(),
        public_key_bytes: info.public_key_bytes,
        new_key: new_key::<P>,
        prf_new: prf_new::<P>,
        prf_evaluate: prf_evaluate::<P>,
        prf_free: free::<P>,
        server_new: server_new::<S>,
        server_base: server_base::<S>,
        server_online: server_online::<S>,
        client_key: client_key::<S>,
        server_free: free::<S>,
        client_new: client_new::<C>,
        client_base: client_base::<C>,
        client_online: client_online::<C>,
        client_free: free::<C>,
    }))
}

// An empty list may come as a null pointer, which no slice may be.
unsafe fn view<'a, T>(data: *const T, count: usize) -> &'a [T] {
    if count == 0 {
        return &[];
    }
    slice::from_raw_parts(data, count)
}

unsafe fn view_mut<'a, T>(data: *mut T, count: usize) -> &'a mut [T] {
    if count == 0 {
        return &mut [];
    }
    slice::from_raw_parts_mut(data, count)
}

fn status(result: Result<()>) -> c_int {
    result.map_or(-1, |()| 0)
}

fn boxed<T>(made: Result<T>) -> Handle {
    made.map_or(ptr::null_mut(), |object| Box::into_raw(Box::new(object)).cast())
}

unsafe fn append(to: Handle, key: Result<Vec<u8>>) -> c_int {
    key.map_or(-1, |key| upsi_append(to, key.as_ptr(), key.len()))
}

unsafe extern "C" fn free<T>(object: Handle) {
    drop(Box::from_raw(object.cast::<T>()));
}

unsafe extern "C" fn new_key<P: Prf>(settings: *const u64, n: usize, key: Handle) -> c_int {
    append(key, P::new_key(view(settings, n)))
}

unsafe extern "C" fn prf_new<P: Prf>(settings: *const u64, n: usize, key: *const u8, size: usize) -> Handle {
    boxed(P::new(view(settings, n), view(key, size)))
}

unsafe extern "C" fn prf_evaluate<P: Prf>(prf: Handle, items: *mut Block, count: usize) -> c_int {
    status((*prf.cast::<P>()).evaluate(view_mut(items, count)))
}

unsafe extern "C" fn server_new<S: Server>(settings: *const u64, n: usize, key: *const u8, size: usize) -> Handle {
    boxed(S::new(view(settings, n), view(key, size)))
}

unsafe extern "C" fn server_base<S: Server>(server: Handle, session: Handle, capacity: usize) -> c_int {
    status((*server.cast::<S>()).base(&mut Session(session), capacity))
}

unsafe extern "C" fn server_online<S: Server>(server: Handle, session: Handle) -> c_int {
    status((*server.cast::<S>()).online(&mut Session(session)))
}

unsafe extern "C" fn client_key<S: Server>(server: Handle, key: Handle) -> c_int {
    append(key, (*server.cast::<S>()).client_key())
}

unsafe extern "C" fn client_new<C: Client>(settings: *const u64, n: usize) -> Handle {
    boxed(C::new(view(settings, n)))
}

unsafe extern "C" fn client_base<C: Client>(client: Handle, session: Handle, capacity: usize) -> c_int {
    status((*client.cast::<C>()).base(&mut Session(session), capacity))
}

unsafe extern "C" fn client_online<C: Client>(client: Handle, session: Handle, items: *mut Block, n: usize) -> c_int {
    status((*client.cast::<C>()).online(&mut Session(session), view_mut(items, n)))
}
