// What every target's source has in common: names, literals and control flow.
#pragma once

#include "base/text.h"
#include "compiler/plan/plan.h"

namespace tilewright::targets {

inline constexpr const char* kEntryPoint = "tilewright_kernel";

/// Keeps the ASCII letters and digits of a user's name, so that it can never become code.
std::string sanitise(std::string_view name);

/// The variable that points to a buffer.
std::string pointer_name(const plan::Plan& plan, ir::BufferId buffer);

/// Spells a constant exactly. A 16-bit float is spelled as the f32 of the same value.
std::string literal(const Scalar& value);

inline std::string literal(bool value) { return value ? "true" : "false"; }

std::string pointer_to(const plan::Plan& plan, ir::BufferId buffer, const Index& address);

/// The prelude's class for the operation that a reduction combines with.
std::string combiner_name(ir::Op combine);

/// Digit `place` of a number in the mixed radix `counts`.
std::string digit_of(const std::string& number, std::span<const Index> counts, size_t place);

// The prelude's Line for one of a library call's operands, the class that a scan or a scatter
// combines with, and the Indexing of a gather or a scatter.
std::string line_of(const plan::Plan& plan, const plan::LibraryCall& library_call,
                    const plan::Access& access);
std::string combiner_of(const plan::LibraryCall& library_call);
std::string indexing_of(const plan::LibraryCall& library_call, const std::string& site);

/// The statement that runs one line of a library call. A fault in it is reported with `site`.
/// `sort` names the function for a Sort.
std::string call_of(const plan::Plan& plan, const plan::LibraryCall& library_call,
                    const std::string& site, std::string_view sort = "sort_line");

// A CPU's and a GPU's kernels both take a `launch`, with `arguments` and `symbols`.
/// `shares_code` says that equal nests will be compiled only once.
void write_includes(const plan::Plan& plan, std::string_view target, Writer& out,
                    bool shares_code = false);
void declare_symbols(const plan::Plan& plan, int size_count, Writer& out);
/// The expression for where a buffer starts.
std::string memory_of(const plan::Plan& plan, ir::BufferId buffer, std::string_view workspace);
/// Declares a pointer to each buffer that is private to `loop`, or with no loop, to each shared
/// buffer. `cast` is the template that makes the pointers.
void declare_buffers(const plan::Plan& plan, const std::optional<Symbol>& loop,
                     std::string_view workspace, std::string_view cast, Writer& out);

/// Points a window into its source or at its copy, and declares NAME_inside and its strides.
void write_window_choice(const plan::Plan& plan, const plan::Window& window, Writer& out);

/// The steps that each target writes in its own way.
class Dialect {
 public:
  virtual ~Dialect() = default;
  virtual void write_nest(int index) = 0;
  virtual void write_library_call(int index) = 0;
  virtual void write_window(const plan::Window& window) = 0;
  /// Returns false to have it written as a plain loop.
  virtual bool write_loop(const plan::Loop& loop) = 0;
  /// Writes what starts each iteration of a plain loop.
  virtual void start_iteration(const plan::Loop& /*loop*/) {}
  virtual void before_read(const ir::Read& /*read*/) {}
  virtual void after(const plan::Step& /*step*/) {}
};

void write_steps(const plan::Plan& plan, const plan::Steps& steps, Writer& out, Dialect& dialect);

}  // namespace tilewright::targets
