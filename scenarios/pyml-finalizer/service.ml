(* An OCaml service with two kinds of request: one uses Python through pyml, and one only computes.
   Both are entered without the GIL; see bridge.c. *)

(* Every use of Python is under the GIL, as pyml asks. But the three wrappers made here outlive
   the call as garbage, and each still owns a reference to a Python string. *)
let stripped_length text =
  Py.Gil.with_lock (fun () ->
      let strip = Py.String.of_string "strip" in
      let stripped = Py.Object.call_method_obj_args (Py.String.of_string text) strip [||] in
      Py.String.length stripped)

(* Uses no Python, so takes no GIL. It allocates, so OCaml's collector runs and finalizes wrappers. *)
let sum_of_squares count = List.init count (fun n -> n * n) |> List.fold_left ( + ) 0

(* Runs once, with the GIL held. *)
let () =
  (* An empty name makes dlopen return the running program: pyml binds to the Python that loaded us. *)
  Py.initialize ~library_name:"" ~python_sigint:true ();
  (* The smallest minor heap, so that a short run collects as a long-lived service does. *)
  Gc.set { (Gc.get ()) with minor_heap_size = 4096 };
  Gc.full_major ();
  Callback.register "stripped_length" stripped_length;
  Callback.register "sum_of_squares" sum_of_squares
