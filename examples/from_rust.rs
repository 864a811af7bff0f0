//! Calls the C ABI from Rust, with no crates.
//!
//!     rustc --edition 2021 from_rust.rs -C link-args="$(pkg-config --libs libruntime)"

use std::ffi::{c_void, CStr, CString};
use std::os::raw::{c_char, c_int};
use std::ptr::{null, null_mut};

const SOURCE: &str = r#"
func.func @add(%a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {
  %sum = arith.addf %a, %b : tensor<?xf32>
  return %sum : tensor<?xf32>
}"#;

const RT_F32: c_int = 13;
const RT_VALUE_READ_ONLY: u32 = 1;

type Handle = *mut c_void;

/// rt_value.
#[repr(C)]
struct Value {
    kind: u16,
    element_type: u16,
    flags: u32,
    rest: [u64; 7],
}

/// RT_MEMREF(float, 1).
#[repr(C)]
struct Descriptor {
    allocated: *mut f32,
    aligned: *mut f32,
    offset: i64,
    size: i64,
    stride: i64,
}

impl Descriptor {
    fn new(data: *mut f32, size: usize) -> Self {
        Self { allocated: data, aligned: data, offset: 0, size: size as i64, stride: 1 }
    }
}

extern "C" {
    fn rt_error_message(error: Handle) -> *const c_char;
    fn rt_error_destroy(error: Handle);
    fn rt_context_create(options: *const c_void, out: *mut Handle) -> Handle;
    fn rt_context_destroy(context: Handle);
    fn rt_compile(
        context: Handle,
        source: *const u8,
        size: usize,
        options: *const c_void,
        out: *mut Handle,
    ) -> Handle;
    fn rt_module_find(module: Handle, name: *const c_char, out: *mut Handle) -> Handle;
    fn rt_module_destroy(module: Handle);
    fn rt_memref_value(element_type: c_int, rank: i64, descriptor: *mut Descriptor) -> Value;
    fn rt_call(
        function: Handle,
        args: *mut Value,
        arg_count: usize,
        results: *mut Value,
        result_count: usize,
        options: *const c_void,
    ) -> Handle;
}

/// Takes over an rt_error, which is null after a success.
unsafe fn check(error: Handle) -> Result<(), String> {
    if error.is_null() {
        return Ok(());
    }
    let message = CStr::from_ptr(rt_error_message(error)).to_string_lossy().into_owned();
    rt_error_destroy(error);
    Err(message)
}

struct Module(Handle);

impl Module {
    fn compile(source: &str) -> Result<Self, String> {
        let (mut context, mut module) = (null_mut(), null_mut());
        unsafe {
            check(rt_context_create(null(), &mut context))?;
            let error = rt_compile(context, source.as_ptr(), source.len(), null(), &mut module);
            rt_context_destroy(context); // a module keeps what it needs of its context
            check(error)?;
        }
        Ok(Self(module))
    }

    /// Calls a function of vectors, whose one result goes to `output`.
    fn call(&self, name: &str, inputs: &[&[f32]], output: &mut [f32]) -> Result<(), String> {
        let name = CString::new(name).map_err(|error| error.to_string())?;
        let mut function = null_mut();
        let mut from: Vec<_> =
            inputs.iter().map(|input| Descriptor::new(input.as_ptr() as _, input.len())).collect();
        let mut to = Descriptor::new(output.as_mut_ptr(), output.len());
        unsafe {
            check(rt_module_find(self.0, name.as_ptr(), &mut function))?;
            // The flag keeps Rust's promise: a function that would write an input is refused.
            let mut args: Vec<_> = from
                .iter_mut()
                .map(|input| Value { flags: RT_VALUE_READ_ONLY, ..rt_memref_value(RT_F32, 1, input) })
                .collect();
            let mut result = rt_memref_value(RT_F32, 1, &mut to);
            check(rt_call(function, args.as_mut_ptr(), args.len(), &mut result, 1, null()))
        }
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        unsafe { rt_module_destroy(self.0) }
    }
}

fn main() -> Result<(), String> {
    let module = Module::compile(SOURCE)?;
    let mut sum = [0.0; 3];
    module.call("add", &[&[1.0, 2.0, 3.0], &[10.0, 20.0, 30.0]], &mut sum)?;
    println!("{sum:?}");

    if let Err(message) = module.call("add", &[&[1.0, 2.0, 3.0], &[10.0]], &mut sum) {
        println!("error: {message}");
    }
    Ok(())
}
