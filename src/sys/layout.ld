/* Puts the code that common runs use side by side. The kernel maps 64 KiB of a program around each
   page that it touches, so idle code costs memory unless it lies apart. This changes only the order
   of functions, and a stale pattern is harmless. `make layout` writes it. */
SECTIONS {
  .text.used : {
    /* For a one-shot. */
    *(.text.*ARGV_INIT_ARRAY* .text.*Arc*new* .text.*Armed* .text.*AtomicUsize* .text.*Awaiting*run*
    .text.*BodyReader* .text.*ByteStr* .text.*CharsetDecoder* .text.*Choice* .text.*Client*headers*
    .text.*Component* .text.*Concat* .text.*ConnectionDetails* .text.*Delta*
    .text.*Deserializer*end* .text.*DirBuilder*create* .text.*Drafting* .text.*Engine*send*
    .text.*Error*kind* .text.*File*metadata* .text.*FileChange* .text.*Flag* .text.*FnOnce*
    .text.*FromIterator* .text.*FromStr* .text.*GenericShunt*next* .text.*Ground*
    .text.*HashMap*insert* .text.*HeaderValue* .text.*Home* .text.*Hub*close* .text.*Hub*configure*
    .text.*Hub*settle* .text.*Init* .text.*Journal*record* .text.*Label*as* .text.*Message*bytes*
    .text.*Messages* .text.*NodeRef*std* .text.*Object*list* .text.*Object*object* .text.*OpenCall*
    .text.*Opened* .text.*Option*array*std* .text.*Option*expect* .text.*Output*line*
    .text.*PartialDrop* .text.*PartialOrd* .text.*Pattern* .text.*Reason* .text.*Repeats*
    .text.*ResponseInfo* .text.*ReverseSearcher* .text.*Role* .text.*RootCerts* .text.*Said*
    .text.*Sender*as* .text.*Sender*send* .text.*SerializeMap* .text.*Setup* .text.*Situation*
    .text.*SliceContains* .text.*SliceRead* .text.*Spill* .text.*SplitInternal* .text.*SplitPaths*
    .text.*Standard*write* .text.*Store*at* .text.*StrRead* .text.*String*clone* .text.*String*path*
    .text.*TableLayout* .text.*Take*as* .text.*Text*new* .text.*Three* .text.*Timespec*
    .text.*ToolSpec* .text.*Two* .text.*TwoWaySearcher* .text.*Unsigned* .text.*Usage*add*
    .text.*UserMessage*as* .text.*Utf8Chunks* .text.*Vec*as*ops* .text.*Vec*catalog*
    .text.*Vec*engine*event* .text.*Vec*history* .text.*Vec*into_iter* .text.*Vec*library*
    .text.*Vec*message*Message* .text.*Vec*message*Part* .text.*Vec*path* .text.*Vec*record*
    .text.*Vec*standing* .text.*Vec*str*string* .text.*Vec*string* .text.*Vec*sync*treadle*
    .text.*VecDeque*iter* .text.*Waiting* .text.*Weak* .text.*Weak*as* .text.*absolute*
    .text.*accept* .text.*active* .text.*adapters*fs* .text.*add_folders*
    .text.*alloc*AttributeValue* .text.*alloc*FileChange* .text.*alloc*Grant*
    .text.*alloc*InlinedFunction* .text.*alloc*Status* .text.*alloc*ToSocketAddrs*
    .text.*alloc*boxed*as* .text.*alloc*config*hooks* .text.*alloc*config*mcp*
    .text.*alloc*config*plugins* .text.*alloc*config*rule* .text.*alloc*core*Box*
    .text.*alloc*draft* .text.*alloc*drain*as* .text.*alloc*foreign* .text.*alloc*into_owned*
    .text.*alloc*peer* .text.*alloc*repeat* .text.*alloc*requests* .text.*alloc*resize*
    .text.*alloc*rules* .text.*alloc*team* .text.*alloc*write_str* .text.*alloc_impl_runtime*
    .text.*allocate_for_slice* .text.*announce_request* .text.*apply_folder* .text.*apply_json*
    .text.*apply_overrides* .text.*arcinner_layout_for_value_layout* .text.*args_os*
    .text.*array*index* .text.*array*start_recv* .text.*as*Display* .text.*as*buf*Buf*
    .text.*as*core*slice* .text.*as*default* .text.*as*to_vec_in* .text.*as*type_id* .text.*as*ureq*
    .text.*as*ureq_proto* .text.*as_any_mut* .text.*ask*keep* .text.*assessor* .text.*authority*
    .text.*avx2*match_header_value_vectored* .text.*await_servers* .text.*base*List*
    .text.*base*cancel* .text.*base*head* .text.*base*key* .text.*base*number* .text.*base*object*
    .text.*base*separate* .text.*base*serde_core* .text.*base*to_text* .text.*base*write*
    .text.*begin_turn* .text.*bench* .text.*blank_extras* .text.*borrow*Display*
    .text.*borrow*treadle* .text.*box_new_uninit* .text.*boxed*drop* .text.*boxed*dyn*error*
    .text.*boxed*dyn*std* .text.*boxed*engine*session* .text.*boxed*record* .text.*btree*as*ops*
    .text.*budget* .text.*bufwriter*stdio* .text.*bytes*convert* .text.*bytes*copy_from_slice*
    .text.*call_once*rt* .text.*call_once_force*reentrant_lock* .text.*catch_unwind*
    .text.*chain*traits* .text.*charge_goal* .text.*chat*Stream* .text.*chat*body*
    .text.*check_names* .text.*checked_url* .text.*choice*provider* .text.*cli*host_tools*
    .text.*cli*named* .text.*cli*open* .text.*cli*raw* .text.*cli*settings* .text.*cli*text*
    .text.*clip* .text.*cloned*traits* .text.*cmp*ne* .text.*collect_seq* .text.*collections*engine*
    .text.*collections*grow* .text.*collections*journal* .text.*collections*retain*
    .text.*command*Open* .text.*config*Config* .text.*config*Provider* .text.*config*checked_name*
    .text.*config*count* .text.*config*field* .text.*config*folder* .text.*config*over*
    .text.*config*provider*as* .text.*config*saved* .text.*config*seconds* .text.*config*shelf*
    .text.*contains_key* .text.*converts* .text.*copied* .text.*copy_from_slice_impl*
    .text.*core*AgentRun* .text.*core*Bench* .text.*core*DirEntry* .text.*core*Dispatcher*
    .text.*core*Endpoint* .text.*core*Engine* .text.*core*Event* .text.*core*Hub*
    .text.*core*JoinInner* .text.*core*Journal* .text.*core*Lease* .text.*core*Method*
    .text.*core*Net* .text.*core*Output* .text.*core*Packet* .text.*core*Plugin*
    .text.*core*Profile* .text.*core*Receiver* .text.*core*Remembering* .text.*core*Settings*
    .text.*core*Splitter* .text.*core*Standing* .text.*core*TlsConfig* .text.*core*ToOwned*
    .text.*core*agent* .text.*core*alloc*http* .text.*core*base*Node* .text.*core*coaching*
    .text.*core*config*provider* .text.*core*context* .text.*core*crossbeam_channel*waker*
    .text.*core*desk* .text.*core*engine*turn* .text.*core*flags* .text.*core*fmt*write*
    .text.*core*http*header* .text.*core*hub* .text.*core*import* .text.*core*input*
    .text.*core*jan*Run* .text.*core*journal*History* .text.*core*ledger* .text.*core*lexopt*Parser*
    .text.*core*library*Entry* .text.*core*link* .text.*core*listing* .text.*core*map*traits*
    .text.*core*message*UserMessage* .text.*core*once_lock* .text.*core*pad*
    .text.*core*provider*Response* .text.*core*read_ipv4_addr* .text.*core*scheme*
    .text.*core*serde_json* .text.*core*starts_with* .text.*core*std*Thread* .text.*core*str*index*
    .text.*core*tools*catalog* .text.*core*treadle*Client* .text.*core*treadle*Hook*
    .text.*core*treadle*Label* .text.*core*treadle*Library* .text.*core*treadle*Secrets*
    .text.*core*treadle*Store* .text.*core*treadle*scope* .text.*core*ureq*chain*
    .text.*core*ureq*error* .text.*core*ureq*rustls* .text.*core*workspace*prompt* .text.*core_arch*
    .text.*count_raw*detect* .text.*counter* .text.*crossbeam_channel*Inner*
    .text.*crossbeam_channel*Slot* .text.*crossbeam_channel*after*
    .text.*crossbeam_channel*array*engine* .text.*crossbeam_channel*array*result*
    .text.*crossbeam_channel*clone* .text.*crossbeam_channel*context*
    .text.*crossbeam_channel*context*new* .text.*crossbeam_channel*disconnect*
    .text.*crossbeam_channel*new* .text.*crossbeam_channel*notify*
    .text.*crossbeam_channel*register* .text.*crossbeam_channel*try_select* .text.*current_dir*
    .text.*deadline* .text.*decode_repr* .text.*decoding* .text.*default_read_to_end*
    .text.*default_write_fmt* .text.*desktop_file* .text.*discover* .text.*dispatcher*answer*
    .text.*dispatcher*command* .text.*dispatcher*stop* .text.*double_ended* .text.*downgrade*
    .text.*draft*note* .text.*draft*stop* .text.*draft*text* .text.*draft*usage*
    .text.*drop_handler* .text.*duration_since* .text.*dying_next* .text.*dyn*client*
    .text.*dyn*ops* .text.*either_case* .text.*encode_utf8_raw* .text.*end_turn*
    .text.*engine*Answer* .text.*engine*Command* .text.*engine*Kind* .text.*engine*Member*
    .text.*engine*Op* .text.*engine*Session* .text.*engine*ask*request* .text.*engine*begin*
    .text.*engine*current* .text.*engine*job* .text.*engine*load* .text.*engine*memory*
    .text.*engine*notify* .text.*engine*tools* .text.*env*var* .text.*eq_by*
    .text.*escape_separators* .text.*explained* .text.*extend_from_slice* .text.*extend_trusted*
    .text.*extract_if* .text.*fail_if* .text.*file*parse* .text.*file_name* .text.*file_type*
    .text.*filter*traits* .text.*filter_map* .text.*find_avx2* .text.*find_impl* .text.*find_map*
    .text.*find_program* .text.*finish_grow* .text.*first_in* .text.*fix_position*
    .text.*fixed_bytes* .text.*flags*path* .text.*flags*value* .text.*flags_of* .text.*fmt*Display*
    .text.*format_escaped_str* .text.*format_inner* .text.*free_boxed_slice* .text.*from_borrowed*
    .text.*from_bytes_with_nul* .text.*from_elem* .text.*from_saved* .text.*from_secs_f64*
    .text.*from_shared* .text.*from_text* .text.*from_trait* .text.*from_utf16*
    .text.*from_utf8_lossy* .text.*from_vec_unchecked* .text.*fs*core* .text.*fs*file_name*
    .text.*fs*io*Read* .text.*fs*io*write* .text.*fs*lock* .text.*functions*park* .text.*gauge*
    .text.*get_or_insert_with* .text.*getenv* .text.*grants* .text.*grow_amortized* .text.*grow_one*
    .text.*hand_over* .text.*has_next_element* .text.*hashbrown*core* .text.*hashbrown*remove*
    .text.*header*get* .text.*header*name* .text.*hooks*run* .text.*http*Extensions*
    .text.*http*Version* .text.*http*and_then* .text.*http*hash* .text.*http*iter*
    .text.*httparse*Response* .text.*i32* .text.*ignore* .text.*impl*Usage* .text.*impl*replace*
    .text.*impl*trim_matches* .text.*impl*trim_start_matches* .text.*init_os_handler*
    .text.*initialize* .text.*input*of* .text.*input*text* .text.*insert_tail* .text.*installed*
    .text.*instruction_file* .text.*instructions* .text.*into_any* .text.*into_boxed_slice*
    .text.*into_iter*Drop* .text.*into_searcher* .text.*io*write_all* .text.*is_blank*
    .text.*is_coached* .text.*is_dir* .text.*is_file* .text.*is_symlink* .text.*isize*
    .text.*iter*nth* .text.*iter*result*IntoIter* .text.*itoa*impl* .text.*jan*command*
    .text.*jan*exit_code* .text.*jan*finish* .text.*jan*new* .text.*jan*reads_input*
    .text.*jan*show* .text.*jan*translate* .text.*join_generic_copy* .text.*join_handle*
    .text.*journal*apply* .text.*journal*count* .text.*journal*head* .text.*journal*media*
    .text.*journal*push* .text.*journal*sync* .text.*journal*tokens* .text.*json*count*
    .text.*key_variable* .text.*keys*text* .text.*known_providers* .text.*latest_of*
    .text.*ledger*new* .text.*ledger*record* .text.*lexopt*State* .text.*lexopt*next*
    .text.*library*list* .text.*list*engine* .text.*load_changed* .text.*main* .text.*make_handler*
    .text.*masking* .text.*may_show* .text.*may_spawn* .text.*maybe_await_input* .text.*mcp*Status*
    .text.*mcp*end* .text.*mcp*tools* .text.*mem*take* .text.*memchr*Searcher*
    .text.*memchr2_raw*detect* .text.*memchr3_raw*detect* .text.*memmem*find* .text.*memory*files*
    .text.*memrchr_raw*detect* .text.*message*Passage* .text.*message*Reply* .text.*message*shown*
    .text.*message*text_of* .text.*metadata* .text.*middleware* .text.*mode*Serialize*
    .text.*model*Model* .text.*model*Settings* .text.*named_provider* .text.*net*finish*
    .text.*new_id* .text.*next_key_seed* .text.*next_match* .text.*next_or_eof* .text.*now_ms*
    .text.*of_a_turn* .text.*on_path* .text.*once*closure* .text.*one_line* .text.*one_of*
    .text.*open_regular* .text.*opening*describe* .text.*opening*store* .text.*ops*call*
    .text.*option*boxed*treadle* .text.*option*cmp* .text.*option*sync*rustls* .text.*option*ureq*
    .text.*option*ureq_proto* .text.*or_latin1* .text.*outbox*push* .text.*outbox*take*
    .text.*parse_code* .text.*parse_content_length_value* .text.*parse_ident* .text.*parse_integer*
    .text.*parse_number* .text.*parse_object_colon* .text.*parse_reason* .text.*passage*
    .text.*path*join* .text.*pattern*new* .text.*paused_text* .text.*peek_error* .text.*peers*
    .text.*permit_host* .text.*permitted_proxy* .text.*poison*condvar* .text.*poison*mutex*
    .text.*policy*add* .text.*policy*compile* .text.*policy*mask* .text.*policy*of*
    .text.*policy*push_text* .text.*poll* .text.*powidf2* .text.*presets* .text.*private_paths*
    .text.*problem* .text.*profile_with* .text.*project* .text.*promotable_even_clone*
    .text.*promotable_even_drop* .text.*provenance* .text.*provider*dispatch* .text.*provider*feed*
    .text.*provider*flush* .text.*provider*http*exchange* .text.*provider*new*
    .text.*provider*piece* .text.*provider*push_text* .text.*provider*send* .text.*provider*sse*
    .text.*provider*stream* .text.*provider*url* .text.*ptr*Der* .text.*ptr*Uri* .text.*ptr*bytes*
    .text.*ptr*cancel* .text.*ptr*config*rule* .text.*ptr*journal*Record*
    .text.*ptr*message*Message* .text.*ptr*message*Part* .text.*ptr*os_str* .text.*ptr*std*error*
    .text.*ptr*summary* .text.*ptr*treadle*Block* .text.*ptr*vec*u8* .text.*put_some*
    .text.*queue*close* .text.*raw_optional_value* .text.*raw_vec*Global* .text.*raw_vec*deallocate*
    .text.*raw_vec*drop* .text.*read_dir* .text.*read_json* .text.*read_limited* .text.*read_link*
    .text.*read_number* .text.*readlink* .text.*real_path* .text.*record*Serialize*
    .text.*record_at* .text.*record_setup* .text.*release_held* .text.*release_shared*
    .text.*remove_dir_all* .text.*report_activity* .text.*repository_root* .text.*request*Parts*
    .text.*reserve_exact* .text.*reserve_rehash* .text.*result*Node* .text.*result*ok*
    .text.*result*u64* .text.*review_work* .text.*rfind_raw* .text.*run*answer* .text.*run*event*
    .text.*run*name* .text.*run_calls* .text.*run_select* .text.*rust_alloc*
    .text.*rust_begin_short_backtrace* .text.*rust_realloc* .text.*saturating_sub*
    .text.*scan_path_and_query* .text.*scheme*core* .text.*searcher_kind_avx2* .text.*select*recv*
    .text.*send_body* .text.*serde_json*syntax* .text.*serde_json*visit* .text.*serve_with*
    .text.*set_current_info* .text.*setup*desk* .text.*sha2*sha256* .text.*shallow_clone_vec*
    .text.*shared_clone* .text.*shared_drop* .text.*shrink_to* .text.*sigaction*
    .text.*signing*sign* .text.*skill_index* .text.*slice*ToOwned* .text.*slice*memchr*
    .text.*slice_ranges* .text.*slot* .text.*slug* .text.*spawnhook*core* .text.*spawnhook*run*
    .text.*spec_extend*core* .text.*spec_from_iter_nested* .text.*spec_saying* .text.*split_at_mut*
    .text.*split_to* .text.*start* .text.*start_recv* .text.*static_drop* .text.*status_code*
    .text.*statuses* .text.*std*Instant* .text.*std*builder* .text.*std*canonicalize*
    .text.*std*open* .text.*std*parent* .text.*std*push* .text.*stdio*send* .text.*str*Split*traits*
    .text.*str*cmp* .text.*string*convert* .text.*string*core*Display* .text.*strip_prefix*
    .text.*sync*convert* .text.*sync*drop_slow* .text.*sync*journal* .text.*sync_all*
    .text.*sync_data* .text.*sys*call* .text.*sys*list* .text.*take*traits* .text.*take_steps*
    .text.*takes* .text.*tcp* .text.*team*stop* .text.*temp_dir* .text.*thread*current*
    .text.*thread*new* .text.*thread_local* .text.*timings* .text.*tools*stop* .text.*treadle*Chain*
    .text.*treadle*Section* .text.*treadle*Slot* .text.*treadle*Transport* .text.*treadle*Writer*
    .text.*treadle*append* .text.*treadle*check_size* .text.*treadle*children* .text.*treadle*emit*
    .text.*treadle*env* .text.*treadle*file*read* .text.*treadle*format* .text.*treadle*from_bytes*
    .text.*treadle*impl*send* .text.*treadle*map* .text.*treadle*printable* .text.*treadle*run_with*
    .text.*treadle*sha256* .text.*treadle*spec* .text.*treadle*to_string* .text.*trim_end_matches*
    .text.*trunc* .text.*try_allocate_in* .text.*try_append* .text.*try_fold*
    .text.*try_insert_entry* .text.*try_reserve_one* .text.*try_statx* .text.*turn*model*
    .text.*turn*run* .text.*undecided_from* .text.*unheard* .text.*ureq*Read* .text.*ureq*buf*
    .text.*ureq*clone* .text.*ureq*pool* .text.*ureq*run* .text.*ureq*util*
    .text.*ureq_proto*client* .text.*uri*clone* .text.*value_iter* .text.*vec*Block*
    .text.*vec*base* .text.*vec*clone* .text.*vec*dispatcher* .text.*vec*engine*command*
    .text.*vec*input* .text.*vec*os_str* .text.*vec*push* .text.*vec*remove* .text.*vec*reserve*
    .text.*vec*shell* .text.*vec*str*sync* .text.*vec*sync*std* .text.*vec*sys*
    .text.*wait_for_client* .text.*wait_for_room* .text.*who_answers* .text.*wire*conclude*
    .text.*wire*outcome* .text.*with_capacity_in* .text.*with_pair_impl* .text.*workspace*follow*
    .text.*workspace*listing* .text.*workspace*walk* .text.*write_size* .text.*zero*Channel*read*)
    /* For serve. */
    *(.text.*FlatMap* .text.*Hub*prompts* .text.*LowerHex* .text.*ModelStatus* .text.*One*
    .text.*Sealed* .text.*SlashCommand* .text.*Standard*Read* .text.*TaggedSerializer*
    .text.*Vec*jucode* .text.*announce_rest* .text.*arriving* .text.*blobs*open* .text.*blobs*store*
    .text.*check_object* .text.*config*find* .text.*copy_within* .text.*core*Display*
    .text.*core*UserMessage* .text.*core*prompts* .text.*default_read_buf* .text.*detect*
    .text.*index*range* .text.*into_slice_range* .text.*journal*path* .text.*journal*put*
    .text.*jucode*Out* .text.*jucode*Protocol* .text.*jucode*Then* .text.*jucode*command*
    .text.*jucode*new* .text.*jucode*say* .text.*jucode*show_usage* .text.*jucode*turn_event*
    .text.*list_servers* .text.*listener* .text.*lock_contended* .text.*mode*parse*
    .text.*new_uninit_slice* .text.*permit_mode* .text.*prompt_for_trust* .text.*replace_private*
    .text.*set_state* .text.*std*rename* .text.*str*params* .text.*treadle*cli*serve*
    .text.*treadle*field* .text.*treadle*random* .text.*udivti3* .text.*wire*adopt*)
    /* For tools. */
    *(.text.*Arguments* .text.*Assessment* .text.*Assessor* .text.*BTreeMap*insert* .text.*Bench*
    .text.*BorrowType* .text.*CString* .text.*Coach* .text.*Compiler* .text.*Compound* .text.*Ends*
    .text.*File*read* .text.*File*set_permissions* .text.*Outcome*as* .text.*Regex* .text.*Stopper*
    .text.*StrSearcher* .text.*Supervised* .text.*Target* .text.*Tool*prepare* .text.*Uri*path*
    .text.*Vec*change* .text.*Vec*f32* .text.*alloc*Media* .text.*alloc*buffer* .text.*args*text*
    .text.*base*aside* .text.*base*count* .text.*base*flag* .text.*base*tail* .text.*buffer*find*
    .text.*buffer_capacity_required* .text.*buffered*fill_buf* .text.*bump* .text.*by_rename*
    .text.*change*current* .text.*change*put* .text.*check_hir_nesting* .text.*clean_name*
    .text.*collections*get* .text.*commit* .text.*complete_len* .text.*core*Action*
    .text.*core*Outcome* .text.*core*Verdict* .text.*core*assess* .text.*core*output*
    .text.*core*regex_lite* .text.*core*std*Command* .text.*core*std*File* .text.*core*tools*ls*
    .text.*core*workspace*change* .text.*decode_error_kind* .text.*decrement_num_running_threads*
    .text.*diff_of* .text.*do_exec* .text.*doubt* .text.*drop_inner_table* .text.*ends_with*
    .text.*engine*calls* .text.*extend_desugared* .text.*extend_with* .text.*file_tool*
    .text.*finalize* .text.*grep* .text.*hashmap_random_keys* .text.*hir*concat* .text.*hir_char*
    .text.*holds* .text.*http*cmp* .text.*impls*fill_buf* .text.*inspect_err*
    .text.*is_meta_character* .text.*is_object* .text.*is_secret_file* .text.*itoa*
    .text.*journal*snapshot* .text.*jucode*name* .text.*keep_last* .text.*live_output*
    .text.*message*Call* .text.*message*bytes* .text.*mode_of* .text.*net_changes*
    .text.*new_uninit_in* .text.*on_call* .text.*on_tool* .text.*on_whole_command* .text.*overwrite*
    .text.*park* .text.*parse_escape* .text.*parse_inner* .text.*paths*expand* .text.*pikevm*
    .text.*pipe* .text.*plain_id* .text.*policy*Part* .text.*policy*among* .text.*policy*clone*
    .text.*policy*host* .text.*policy*list* .text.*policy*path* .text.*policy*peek*
    .text.*policy*resolve* .text.*policy*script* .text.*policy*secrets* .text.*policy*take*
    .text.*policy*token* .text.*pool* .text.*process*Child* .text.*programs*
    .text.*provider*arguments* .text.*provider*call* .text.*provider*call_id* .text.*ptr*Authority*
    .text.*ptr*Media* .text.*ptr*Plan* .text.*ptr*treadle*Detail* .text.*push_with_handle*
    .text.*quota_v1* .text.*readable* .text.*reap* .text.*scope*show* .text.*serde_json*end*
    .text.*skip_blanks* .text.*sniff* .text.*staging_path* .text.*std*cleanup* .text.*std*consume*
    .text.*std*convert* .text.*std*exit* .text.*std*pop* .text.*string*pop* .text.*string*traits*
    .text.*strip_suffix* .text.*supervise* .text.*take_signal* .text.*tidy* .text.*to_child_stdio*
    .text.*tool_hooks* .text.*tools*Listing* .text.*tools*Running* .text.*tools*find*
    .text.*tools*label* .text.*tools*new* .text.*tools*parse* .text.*tools*push*
    .text.*tools*rewrite* .text.*tools*shell* .text.*tools*std* .text.*treadle*Context*
    .text.*treadle*Glob* .text.*treadle*Object* .text.*treadle*Policy* .text.*treadle*buffers*
    .text.*treadle*gate* .text.*trim_matches* .text.*try_map* .text.*try_process*
    .text.*try_reserve* .text.*uri*query* .text.*vec*insert* .text.*wire*output*
    .text.*workspace*diff* .text.*workspace*document* .text.*workspace*documents*
    .text.*workspace*matches* .text.*workspace*quoted* .text.*workspace*resolve*
    .text.*workspace*summary* .text.*wrap_copy* .text.*writable*)
    /* For TLS. */
    *(.text.*AsRef* .text.*BuildHasher* .text.*CertificateDer* .text.*CertificateEntry*
    .text.*CertificatePayloadTls13*read* .text.*ChainOptions* .text.*ClientExtensions*as*
    .text.*ClientHelloDetails* .text.*ClientHelloPayload*encode* .text.*ClientSessionStore*
    .text.*CryptoProvider* .text.*DefaultHasher* .text.*Elem* .text.*ExpectEncryptedExtensions*as*
    .text.*ExtensionType*codec* .text.*Handle*Internal* .text.*Handle*Mut* .text.*HandshakeFlight*
    .text.*HandshakeMessagePayload*encode* .text.*HandshakePayload* .text.*KeyScheduleSuite*
    .text.*KeyShareEntry*codec* .text.*KeyShareSelector* .text.*LengthPrefixedBuffer*
    .text.*ListLength* .text.*NameIterator* .text.*NamedGroup* .text.*NewSessionTicketPayloadTls13*
    .text.*Nonce*new* .text.*PSSMetrics* .text.*PartialPath* .text.*PathIter*
    .text.*PayloadU16*codec* .text.*PayloadU8*read* .text.*PemIter* .text.*ProtocolVersion*
    .text.*PublicKeyOps* .text.*RawVecInner* .text.*Salt* .text.*Seed*
    .text.*ServerCertDetails*into_owned* .text.*ServerExtensions*as*read* .text.*ServerName*TryFrom*
    .text.*ServerName*clone* .text.*SessionId*codec* .text.*SharedSecret*
    .text.*SignatureScheme*msgs* .text.*SupportedEcPointFormats*encode* .text.*SupportedKxGroup*
    .text.*TlsConfig* .text.*TrustAnchor* .text.*Vec*usize* .text.*VerifyMessage*
    .text.*WebPkiSupportedAlgorithms* .text.*Zeroize* .text.*add_message* .text.*add_precomputed_w5*
    .text.*add_raw* .text.*aead*Algorithm* .text.*aead*aes*hw* .text.*aes_gcm*Key*
    .text.*aes_gcm*finish* .text.*aes_gcm*open* .text.*aes_gcm*seal* .text.*aes_gcm_init_256*
    .text.*aesni_ctr32_6x* .text.*aesni_ctr32_ghash_6x* .text.*affine_from_jacobian*
    .text.*alloc*client_conn* .text.*alloc*encode* .text.*alloc*hash* .text.*alloc*with_capacity*
    .text.*big_endian_from_limbs* .text.*bit_string_with_no_unused_bits* .text.*bool*webpki*
    .text.*booth_recode*constprop* .text.*boxed*msgs* .text.*btree*push* .text.*build_config*
    .text.*check_aligned_handshake* .text.*check_eku* .text.*check_pre_encrypt_action*
    .text.*check_signed_chain_name_constraints* .text.*clmulavxmovbe* .text.*cmp*impl*
    .text.*collect_used* .text.*complete_io* .text.*complete_prior_io*
    .text.*constant_time_is_zero_w* .text.*contains_any* .text.*copy_conditional*
    .text.*core*ClientExtensions* .text.*core*ClientHelloPayload* .text.*core*Encoding*
    .text.*core*KeyShare* .text.*core*ProtocolName* .text.*core*ServerExtensions* .text.*core*cause*
    .text.*core*hash_hs* .text.*core*rustls*base* .text.*core*subject_name* .text.*core*webpki*cert*
    .text.*cpu* .text.*crypto*convert* .text.*crypto*fips* .text.*crypto*update*
    .text.*current_time* .text.*days_in_feb* .text.*deframer* .text.*derive* .text.*elem_div_by_2*
    .text.*elem_mul* .text.*elem_mul_mont* .text.*elem_sqr_mont* .text.*elem_sub*
    .text.*emit_client_hello_for_retry* .text.*emit_fake_ccs* .text.*enums*CipherSuite*msgs*
    .text.*enums*encode* .text.*expect_tag* .text.*expect_tag_and_get_value*
    .text.*find_cipher_suite* .text.*fork_finish* .text.*fragmenter*
    .text.*generate_private_scalar_bytes* .text.*get_encoding* .text.*getrandom*
    .text.*handle_new_ticket_tls13* .text.*hash*Output* .text.*hash*algorithm* .text.*hash*impls*
    .text.*hashbrown* .text.*hkdf_expand_label* .text.*hmac*Context* .text.*hmac*new*
    .text.*hs*common_state* .text.*hybrid_component* .text.*insert_tls13_ticket*
    .text.*insertion_sort_shift_left* .text.*into_vec* .text.*kx_hint*
    .text.*lenient_certificate_serial_number* .text.*limbs_copy*constprop*
    .text.*limbs_minimal_bits* .text.*limbs_negative_odd* .text.*limbs_square_mont*
    .text.*limbs_zero* .text.*limited_cache* .text.*make_tls13_aad* .text.*map_err* .text.*mgf1*
    .text.*most_specific* .text.*msgs*Compression* .text.*msgs*into_owned* .text.*msgs*message*
    .text.*mul_mont5_4x* .text.*new_internal* .text.*nistz384_point_add*
    .text.*nistz384_point_double* .text.*nistz384_point_mul* .text.*nonnegative_integer*
    .text.*ok_or* .text.*option*clone* .text.*option*rustls*
    .text.*order_insensitive_extensions_in_random_order* .text.*p384_elem_inv_squared*
    .text.*p384_generate_private_key* .text.*p384_point_mul_base_impl* .text.*p384_point_select_w5*
    .text.*p384_public_from_private* .text.*parse_big_endian_and_pad_consttime*
    .text.*parse_big_endian_in_range_and_pad_consttime* .text.*parse_uncompressed_point*
    .text.*perhaps_write_key_update* .text.*persist*new* .text.*pkcs1_encode* .text.*pop_front*
    .text.*private_key*public_from_private* .text.*process_alpn_protocol*
    .text.*process_cert_type_extension* .text.*process_msg* .text.*ptr*error*Error*
    .text.*ptr*rustls_pki_types* .text.*public_modulus* .text.*put_u16* .text.*put_u64*
    .text.*queue_tls_message* .text.*read_byte* .text.*read_ipv4_addr* .text.*record_layer*
    .text.*remove_tls12_session* .text.*result*expect* .text.*ring*Inner* .text.*ring*KeyExchange*
    .text.*ring*digest* .text.*ring*fill* .text.*ring*hmac*sign* .text.*ring*tls13*
    .text.*ring_core_0_17_14__CRYPTO_memcmp* .text.*ring_core_0_17_14__LIMBS_add_mod*
    .text.*ring_core_0_17_14__LIMBS_are_zero* .text.*ring_core_0_17_14__LIMBS_equal*
    .text.*ring_core_0_17_14__LIMBS_less_than* .text.*ring_core_0_17_14__LIMBS_shl_mod*
    .text.*ring_core_0_17_14__LIMBS_sub_mod* .text.*ring_core_0_17_14__LIMB_is_zero*
    .text.*ring_core_0_17_14__LIMB_shr* .text.*ring_core_0_17_14__aes_hw_ctr32_encrypt_blocks*
    .text.*ring_core_0_17_14__aes_hw_set_encrypt_key_alt*
    .text.*ring_core_0_17_14__aesni_gcm_decrypt* .text.*ring_core_0_17_14__aesni_gcm_encrypt*
    .text.*ring_core_0_17_14__bn_mul_mont_nohw* .text.*ring_core_0_17_14__bn_mulx4x_mont*
    .text.*ring_core_0_17_14__bn_neg_inv_mod_r_u64* .text.*ring_core_0_17_14__bn_sqr8x_mont*
    .text.*ring_core_0_17_14__bn_sqrx8x_internal* .text.*ring_core_0_17_14__gcm_ghash_avx*
    .text.*ring_core_0_17_14__gcm_init_avx*
    .text.*ring_core_0_17_14__little_endian_bytes_from_scalar*
    .text.*ring_core_0_17_14__p384_elem_neg* .text.*ring_core_0_17_14__p384_point_mul*
    .text.*ring_core_0_17_14__sha256_block_data_order_hw*
    .text.*ring_core_0_17_14__sha512_block_data_order_nohw* .text.*rsa*Verification*
    .text.*rustls*Random* .text.*rustls*Reader* .text.*rustls*impl* .text.*rustls*offers*
    .text.*rustls*u16* .text.*rustls*write* .text.*rustls_pki_types*cmp*
    .text.*scalar_from_big_endian_bytes* .text.*send_msg* .text.*send_plain_non_buffering*
    .text.*send_single_fragment* .text.*set_timeout* .text.*set_times* .text.*sip*
    .text.*slice*fold* .text.*split_at* .text.*std*collections* .text.*std*finish* .text.*std_lock*
    .text.*subject_name*der* .text.*subtle* .text.*suite_b*ecdh* .text.*supported_in_tls13*
    .text.*supports_version* .text.*take_handshake_message* .text.*take_received_plaintext*
    .text.*take_tls13_ticket* .text.*timeout_now* .text.*tls13*ExpectCertificate*as*
    .text.*tls13*ExpectFinished*as* .text.*tls13*ExpectTraffic*common_state* .text.*treadle*tls*
    .text.*u16*as* .text.*u24*read* .text.*u32*read* .text.*u8*as* .text.*unbound_key*
    .text.*uncompressed_point* .text.*unversioned*new* .text.*ureq*Write*
    .text.*used_extensions_in_encoding_order* .text.*validate* .text.*vec*closure*
    .text.*vec*handshake* .text.*vecbuf* .text.*verify*read*
    .text.*verify_affine_point_is_on_the_curve_scaled* .text.*verify_signature*
    .text.*verify_signed_data* .text.*verify_tls13_signature* .text.*wants_read*
    .text.*webpki*Error*clone* .text.*webpki*Extension* .text.*webpki*cert*Cert* .text.*webpki*rank*
    .text.*webpki*rustls_pki_types* .text.*webpki*supported_verify_schemes*
    .text.*webpki*verify_server_cert* .text.*will_log* .text.*write_usize*)
  }
} INSERT BEFORE .text;
