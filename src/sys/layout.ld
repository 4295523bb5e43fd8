/* Puts the code that common runs use side by side. The kernel maps 64 KiB of a program around each
   page that it touches, so idle code costs memory unless it lies apart. This changes only the order
   of functions, and a stale pattern is harmless. `make layout` writes it. */
SECTIONS {
  .text.used : {
    /* For a one-shot. */
    *(.text.*ARGV_INIT_ARRAY* .text.*Arc*new* .text.*AtomicUsize* .text.*Bench* .text.*ByteStr*
    .text.*CharIndices* .text.*CharSearcher* .text.*Chars* .text.*Choice* .text.*Client*headers*
    .text.*Client*stream* .text.*Coach* .text.*Component* .text.*Compound* .text.*Concat*
    .text.*ConnectionDetails* .text.*ConsumeBuf* .text.*DirBuilder*create* .text.*Drafting*
    .text.*Error*kind* .text.*File*metadata* .text.*File*write* .text.*Flag* .text.*FlattenCompat*
    .text.*FnOnce* .text.*FromStr* .text.*GenericShunt*next* .text.*Ground* .text.*HashMap*insert*
    .text.*HeaderValue* .text.*Home* .text.*Hub*close* .text.*Hub*settle* .text.*Ignore*
    .text.*Init* .text.*IntoIter*traits* .text.*JoinInner* .text.*Journal*record* .text.*Label*as*
    .text.*LazyBuffers* .text.*Member* .text.*Message*bytes* .text.*Messages* .text.*Metadata*
    .text.*Model*as* .text.*MultiCharEqSearcher* .text.*Mutex*lock* .text.*Net*head*
    .text.*Node*serde_core* .text.*Node*str* .text.*NodeRef*std* .text.*Object*object*
    .text.*OpenOptions* .text.*Opened* .text.*Option*Vec*treadle* .text.*Option*engine*
    .text.*Option*eq* .text.*Option*expect* .text.*Option*map* .text.*Option*or* .text.*Output*line*
    .text.*Path*exists* .text.*PathBuf*cmp* .text.*Pattern* .text.*RawVec*
    .text.*Receiver*try_select* .text.*Repeats* .text.*Reply*bytes* .text.*Reply*text*
    .text.*Request*body* .text.*ReverseSearcher* .text.*Role* .text.*RootCerts* .text.*RunResult*
    .text.*Said* .text.*SendError* .text.*Sender* .text.*Sender*as* .text.*Serialize*Usage*
    .text.*Serialize*bool* .text.*Serialize*option* .text.*SerializeMap* .text.*SerializeSeq*
    .text.*Setup* .text.*Situation* .text.*Skip* .text.*SliceContains* .text.*SlicePartialEq*
    .text.*SplitInternal* .text.*SplitWhitespace* .text.*Standard*write* .text.*Store*at*
    .text.*String*clone* .text.*String*core*eq* .text.*TableLayout* .text.*Take*read*
    .text.*Text*new* .text.*Three* .text.*Timespec* .text.*TlsFiles* .text.*Two*
    .text.*TwoWaySearcher* .text.*UserMessage*as* .text.*Utf8Chunks* .text.*Vec*Status*
    .text.*Vec*drain* .text.*Vec*drop* .text.*Vec*message*Part* .text.*Vec*path*
    .text.*VecDeque*iter* .text.*Waiting* .text.*absolute* .text.*accept* .text.*active*
    .text.*adapters*fs* .text.*add_folders* .text.*alloc*AttributeValue* .text.*alloc*Display*
    .text.*alloc*FileChange* .text.*alloc*Grant* .text.*alloc*InlinedFunction* .text.*alloc*base*
    .text.*alloc*boxed*as* .text.*alloc*clear* .text.*alloc*config* .text.*alloc*core*borrow*
    .text.*alloc*drain*as* .text.*alloc*engine* .text.*alloc*flavors* .text.*alloc*for*
    .text.*alloc*into_owned* .text.*alloc*library* .text.*alloc*message*Message*
    .text.*alloc*record* .text.*alloc*repeat* .text.*alloc*resize* .text.*alloc*rules*
    .text.*alloc*shell* .text.*alloc*sync*as* .text.*alloc*truncate* .text.*alloc*u64*
    .text.*alloc*write_str* .text.*alloc_impl_runtime* .text.*alloc_zeroed*
    .text.*and_then_or_clear* .text.*announce_request* .text.*append_elements* .text.*apply_file*
    .text.*apply_folder* .text.*apply_json* .text.*apply_overrides* .text.*array*path*
    .text.*array*start_recv* .text.*as*Display* .text.*as*ToString* .text.*as*buf*Buf*
    .text.*as*core*into* .text.*as*digest* .text.*as*ureq* .text.*as_any_mut* .text.*as_deref*
    .text.*as_f64* .text.*ask*keep* .text.*at*select* .text.*automatic_memory*
    .text.*avx2*match_header_value_vectored* .text.*await_servers* .text.*base*List*
    .text.*base*Serialize* .text.*base*cancel* .text.*base*clip* .text.*base*entries*
    .text.*base*head* .text.*base*items* .text.*base*key* .text.*base*list* .text.*base*lock*
    .text.*base*number* .text.*base*open* .text.*base*ops* .text.*base*separate*
    .text.*base*to_text* .text.*base*write* .text.*begin_turn* .text.*bench* .text.*blank_extras*
    .text.*borrow*treadle* .text.*box_new_uninit* .text.*boxed*dyn*error* .text.*boxed*dyn*std*
    .text.*btree*as*ops* .text.*budget* .text.*bufwriter*stdio* .text.*bytes*clone*
    .text.*bytes*convert* .text.*catch_unwind* .text.*cell*set* .text.*chain*and_then_or_clear*
    .text.*chain*traits* .text.*char*pattern* .text.*charge_goal* .text.*chat*as* .text.*chat*body*
    .text.*check_names* .text.*checked_name* .text.*checked_url* .text.*choice*provider*
    .text.*cli*host_tools* .text.*cli*named* .text.*cli*parse* .text.*cli*raw* .text.*cli*settings*
    .text.*cli*text* .text.*cloned*as* .text.*cmp*impls* .text.*cmp*lt* .text.*cmp*ne*
    .text.*collect_seq* .text.*collections*grow* .text.*collections*journal*
    .text.*collections*retain* .text.*config*Provider* .text.*config*count* .text.*config*default*
    .text.*config*env* .text.*config*field* .text.*config*folder* .text.*config*load*
    .text.*config*map* .text.*config*origin* .text.*config*saved* .text.*config*shelf*
    .text.*config*tokens* .text.*copied* .text.*copy_from_slice* .text.*core*AgentRun*
    .text.*core*Any* .text.*core*Arc* .text.*core*DirEntry* .text.*core*Dispatcher*
    .text.*core*Event* .text.*core*FileChange* .text.*core*Hub* .text.*core*Journal*
    .text.*core*Method* .text.*core*Plugin* .text.*core*Profile* .text.*core*Settings*
    .text.*core*Spill* .text.*core*Standing* .text.*core*Stopper* .text.*core*Store*
    .text.*core*ToolSpec* .text.*core*Word* .text.*core*agent* .text.*core*alloc*CString*
    .text.*core*alloc*u8* .text.*core*base*Node* .text.*core*context*
    .text.*core*crossbeam_channel*channel* .text.*core*deframer* .text.*core*desk*
    .text.*core*engine*Command* .text.*core*engine*input* .text.*core*engine*turn*
    .text.*core*flags* .text.*core*fmt*write* .text.*core*history* .text.*core*http*header*
    .text.*core*hub* .text.*core*import* .text.*core*jan*run* .text.*core*join_handle*
    .text.*core*ledger* .text.*core*lexopt* .text.*core*library*Entry* .text.*core*link*
    .text.*core*listing* .text.*core*map*traits* .text.*core*mcp*Status*
    .text.*core*message*UserMessage* .text.*core*mpmc* .text.*core*pad* .text.*core*path*
    .text.*core*read_ipv4_addr* .text.*core*scope* .text.*core*serde_json* .text.*core*split_at*
    .text.*core*starts_with* .text.*core*std*Thread* .text.*core*tools*Edit* .text.*core*transport*
    .text.*core*treadle*Hook* .text.*core*treadle*Label* .text.*core*treadle*Library*
    .text.*core*treadle*Output* .text.*core*treadle*Secrets* .text.*core*treadle*Slot*
    .text.*core*trust* .text.*core*ureq*Config* .text.*core*ureq*error* .text.*core*ureq*rustls*
    .text.*core*workspace*prompt* .text.*core_arch* .text.*count_raw*detect*
    .text.*create_private_dir* .text.*crossbeam_channel*Slot* .text.*crossbeam_channel*array*engine*
    .text.*crossbeam_channel*array*result* .text.*crossbeam_channel*bounded*
    .text.*crossbeam_channel*clone* .text.*crossbeam_channel*context*new*
    .text.*crossbeam_channel*disconnect* .text.*crossbeam_channel*new*
    .text.*crossbeam_channel*register* .text.*crossbeam_channel*select*
    .text.*crossbeam_channel*wait_until* .text.*crossbeam_channel*waker*
    .text.*crossbeam_channel*with* .text.*deadline* .text.*decode_repr* .text.*default_read_to_end*
    .text.*default_write_fmt* .text.*desk*as* .text.*desk*mode* .text.*desk*sign*
    .text.*desktop_file* .text.*discover* .text.*dismiss* .text.*dispatcher*answer*
    .text.*dispatcher*command* .text.*double_ended* .text.*downgrade* .text.*draft*note*
    .text.*draft*stop* .text.*draft*text* .text.*draft*usage* .text.*drop_handler*
    .text.*duration_since* .text.*dying_next* .text.*either_case* .text.*encode_utf8_raw*
    .text.*end_turn* .text.*ends_with* .text.*engine*Answer* .text.*engine*Kind* .text.*engine*Op*
    .text.*engine*Session* .text.*engine*ask*request* .text.*engine*begin* .text.*engine*cmp*
    .text.*engine*current* .text.*engine*job* .text.*engine*load* .text.*engine*notify*
    .text.*engine*record* .text.*engine*stop* .text.*engine*tools* .text.*engine*turn*run*
    .text.*engine*waiting* .text.*eq_by* .text.*eq_ignore_ascii_case_simple*
    .text.*escape_separators* .text.*estimate* .text.*explained* .text.*extend_trusted*
    .text.*extract_if* .text.*extract_if*iter* .text.*fail_if* .text.*file*parse* .text.*file_name*
    .text.*file_type* .text.*find_avx2* .text.*find_impl* .text.*find_map* .text.*find_program*
    .text.*first_in* .text.*fix_position* .text.*fixed_bytes* .text.*flags*has* .text.*flags*path*
    .text.*flags*value* .text.*flags_of* .text.*flavors*is_ready* .text.*floor_char_boundary*
    .text.*fmt*Display* .text.*for_each* .text.*free_boxed_slice* .text.*from_borrowed*
    .text.*from_bytes_with_nul* .text.*from_elem* .text.*from_saved* .text.*from_secs_f64*
    .text.*from_shared* .text.*from_text* .text.*from_utf16* .text.*from_utf8*
    .text.*from_vec_unchecked* .text.*fs*core* .text.*fs*file_name* .text.*fs*lock*
    .text.*functions*park* .text.*futex_wake* .text.*gauge* .text.*get_end*
    .text.*get_or_insert_with* .text.*governing* .text.*grants* .text.*hand_over* .text.*handler_of*
    .text.*has_next_element* .text.*hash_elem_using* .text.*hashbrown*core* .text.*hashbrown*remove*
    .text.*header*name* .text.*hooks*run* .text.*http*Extensions* .text.*http*and_then*
    .text.*http*contains_key* .text.*http*get* .text.*http*host* .text.*http*map*core*
    .text.*http*parse* .text.*http*port* .text.*http*scheme* .text.*http*version*
    .text.*httparse*iter* .text.*hybrid_array* .text.*ignore_integer* .text.*ignore_value*
    .text.*impl*contains* .text.*impl*parse* .text.*impl*replace* .text.*impl*sort_unstable_by*
    .text.*impl*to_vec* .text.*impl*trim_start_matches* .text.*index*range* .text.*input*of*
    .text.*input*text* .text.*insert_tail* .text.*installed* .text.*instruction_file*
    .text.*interrupt* .text.*into_any* .text.*into_boxed_slice* .text.*into_iter*drop*
    .text.*into_searcher* .text.*into_slice_range* .text.*into_string* .text.*is_absence*
    .text.*is_alphanumeric* .text.*is_blank* .text.*is_coached* .text.*is_dir* .text.*is_file*
    .text.*is_symlink* .text.*is_terminal* .text.*is_whitespace* .text.*isize* .text.*iter*count*
    .text.*iter*filter* .text.*iter*nth* .text.*iter*result*IntoIter* .text.*iter_inner*
    .text.*itoa* .text.*jan*command* .text.*jan*exit_code* .text.*jan*finish* .text.*jan*new*
    .text.*jan*reads_input* .text.*jan*show* .text.*jan*translate* .text.*join_generic_copy*
    .text.*journal*apply* .text.*journal*count* .text.*journal*default* .text.*journal*head*
    .text.*journal*media* .text.*journal*push* .text.*journal*sync* .text.*journal*tokens*
    .text.*json*count* .text.*key_variable* .text.*keys*text* .text.*known_providers*
    .text.*latest_of* .text.*learn* .text.*ledger*new* .text.*ledger*record* .text.*lexopt*next*
    .text.*library*list* .text.*main* .text.*make_ascii_lowercase* .text.*make_handler*
    .text.*map_fold* .text.*map_try_fold* .text.*masking* .text.*may_show* .text.*may_spawn*
    .text.*maybe_await_input* .text.*mcp*configure* .text.*mcp*end* .text.*mcp*tools*
    .text.*mem*drop* .text.*mem*take* .text.*memchr*new* .text.*memchr2_raw*detect*
    .text.*memchr3_raw*detect* .text.*memmem*find* .text.*memory*files* .text.*memory*of*
    .text.*memrchr_raw*detect* .text.*message*Text* .text.*message*add* .text.*message*merge*
    .text.*message*shown* .text.*message*text_of* .text.*message*total* .text.*metadata*
    .text.*middleware* .text.*mode*Serialize* .text.*mode_or* .text.*model*Settings*
    .text.*model*name* .text.*mut*Serializer* .text.*name_of* .text.*named_provider*
    .text.*net*finish* .text.*new_id* .text.*next_key_seed* .text.*next_match* .text.*next_or_eof*
    .text.*next_reject* .text.*next_reject_back* .text.*now_ms* .text.*of_a_turn* .text.*on_path*
    .text.*once*closure* .text.*once*rt* .text.*one_line* .text.*one_of* .text.*open_regular*
    .text.*opening*describe* .text.*opening*store* .text.*ops*call* .text.*ops*index*
    .text.*option*Raw* .text.*option*boxed*treadle* .text.*option*clone* .text.*option*fs*
    .text.*option*insert* .text.*option*standing* .text.*optional_value* .text.*or_latin1*
    .text.*outbox* .text.*parse_ident* .text.*parse_integer* .text.*parse_number*
    .text.*parse_object_colon* .text.*parse_whitespace* .text.*passage* .text.*path*join*
    .text.*path*next* .text.*path*to_str* .text.*pattern*new* .text.*paused_text* .text.*peek_error*
    .text.*peers* .text.*permit_host* .text.*permitted_proxy* .text.*platform*
    .text.*poison*treadle* .text.*policy*add* .text.*policy*compile* .text.*policy*mask*
    .text.*policy*of* .text.*policy*push_text* .text.*poll* .text.*powidf2* .text.*preset*
    .text.*private_paths* .text.*problem* .text.*profile_with* .text.*project*
    .text.*promotable_even_drop* .text.*provenance* .text.*provider*feed* .text.*provider*flush*
    .text.*provider*http*exchange* .text.*provider*new* .text.*provider*piece*
    .text.*provider*push_text* .text.*provider*send* .text.*provider*sse* .text.*provider*url*
    .text.*ptr*Bytes* .text.*ptr*Der* .text.*ptr*Rule* .text.*ptr*Uri* .text.*ptr*alloc*String*
    .text.*ptr*catalog* .text.*ptr*config*model* .text.*ptr*message*Message*
    .text.*ptr*message*Part* .text.*ptr*message*Passage* .text.*ptr*message*Reply*
    .text.*ptr*os_str* .text.*ptr*provider* .text.*ptr*record* .text.*ptr*std*error*
    .text.*ptr*summary* .text.*ptr*treadle*Block* .text.*queue*close* .text.*queue*open*
    .text.*raw_vec*drop* .text.*read_json* .text.*read_limited* .text.*read_number*
    .text.*real_path* .text.*record*Serialize* .text.*record_setup* .text.*release_held*
    .text.*release_shared* .text.*remove_dir_all* .text.*report_activity* .text.*repository_root*
    .text.*request*Parts* .text.*reserve_rehash* .text.*response*new* .text.*result*err*
    .text.*result*expect* .text.*result*map* .text.*result*ok* .text.*result*std*io* .text.*retain*
    .text.*review_work* .text.*rfind_raw* .text.*rsplit_once* .text.*run*answer* .text.*run*event*
    .text.*run_calls* .text.*rust_alloc* .text.*rust_begin_short_backtrace* .text.*rust_realloc*
    .text.*same_name* .text.*saturating_sub* .text.*scan_path_and_query* .text.*searcher_kind_avx2*
    .text.*serde_core*alloc* .text.*serde_core*u32* .text.*serde_json*Formatter*
    .text.*serde_json*Read* .text.*serde_json*end* .text.*serde_json*from_str*
    .text.*serde_json*syntax* .text.*serde_json*visit* .text.*serialize_map* .text.*session*open*
    .text.*set_current_info* .text.*setup*desk* .text.*sha2*sha256* .text.*shared_drop*
    .text.*shrink_to* .text.*sigaction* .text.*signing*sign* .text.*skill_index*
    .text.*skip_empty_lines* .text.*slice*contains* .text.*slice*memchr* .text.*slice_ranges*
    .text.*slot* .text.*slug* .text.*snooze* .text.*spawnhook*core* .text.*spawnhook*run*
    .text.*spec_extend*core* .text.*spec_from_iter_nested* .text.*spec_saying* .text.*split_to*
    .text.*start* .text.*start_recv* .text.*static_drop* .text.*statuses* .text.*std*Instant*
    .text.*std*builder* .text.*std*canonicalize* .text.*std*crossbeam_channel* .text.*std*current*
    .text.*std*env* .text.*std*fs*read* .text.*std*now* .text.*std*open_c* .text.*std*parent*
    .text.*std*push* .text.*std_detect* .text.*stdin* .text.*stdio*send* .text.*stdio*serve*
    .text.*stdout* .text.*store*blobs* .text.*str*Lines* .text.*str*Split*as* .text.*str*ToOwned*
    .text.*str*cmp* .text.*str*eq_ignore_ascii_case* .text.*str*find* .text.*str*lines*
    .text.*str*split* .text.*string*Add* .text.*string*push* .text.*string*truncate*
    .text.*string*with_capacity* .text.*strip_prefix* .text.*swap_nonoverlapping_bytes*
    .text.*sync*Weak* .text.*sync*drop_slow* .text.*sync_all* .text.*sync_data* .text.*sys*checked*
    .text.*sys*list* .text.*sys*once* .text.*take*traits* .text.*take_steps* .text.*takes*
    .text.*tcp* .text.*thread*Packet* .text.*thread*new* .text.*thread_local* .text.*time*new*
    .text.*timings* .text.*to_ascii_lowercase* .text.*to_ascii_uppercase* .text.*tool_names*
    .text.*tools*core* .text.*tools*program* .text.*tools*stop* .text.*treadle*Chain*
    .text.*treadle*Engine* .text.*treadle*Object* .text.*treadle*Writer* .text.*treadle*append*
    .text.*treadle*as_str* .text.*treadle*check_size* .text.*treadle*children*
    .text.*treadle*cli*find* .text.*treadle*emit* .text.*treadle*file*read* .text.*treadle*format*
    .text.*treadle*from_bytes* .text.*treadle*hex* .text.*treadle*impl*send* .text.*treadle*init*
    .text.*treadle*printable* .text.*treadle*run_with* .text.*treadle*seconds*
    .text.*treadle*sha256* .text.*treadle*spec* .text.*treadle*to_string* .text.*treadle*type_name*
    .text.*trim_ascii* .text.*trim_end_matches* .text.*trim_matches* .text.*trunc*
    .text.*try_append* .text.*try_fold* .text.*try_reserve_one* .text.*try_statx* .text.*turn*model*
    .text.*undecided_from* .text.*unheard* .text.*unpark* .text.*unwrap_or* .text.*ureq*body*
    .text.*ureq*clone* .text.*ureq*pool* .text.*ureq*run* .text.*ureq_proto* .text.*uri*clone*
    .text.*user_home* .text.*validations* .text.*value_iter* .text.*vec*clone*
    .text.*vec*core*Extend* .text.*vec*http* .text.*vec*push* .text.*vec*remove* .text.*vec*reserve*
    .text.*vec*standing* .text.*vec*sync* .text.*vec*sys* .text.*wait_for_client*
    .text.*who_answers* .text.*wire*conclude* .text.*wire*outcome* .text.*wire*run*name*
    .text.*with_pair_impl* .text.*workspace*follow* .text.*workspace*prompt*
    .text.*workspace*prompt*closure* .text.*workspace*walk* .text.*write_all* .text.*write_size*
    .text.*zero*Channel*read*)
    /* For serve. */
    *(.text.*FlatMap* .text.*Hub*prompts* .text.*LowerHex* .text.*Mode*name* .text.*ModelStatus*
    .text.*One* .text.*SlashCommand* .text.*Standard*Read* .text.*TaggedSerializer*
    .text.*alloc*jucode* .text.*announce_rest* .text.*arriving* .text.*blobs*open*
    .text.*blobs*store* .text.*check_object* .text.*config*find* .text.*copy_within*
    .text.*core*Display* .text.*core*UserMessage* .text.*core*prompts* .text.*default_read_buf*
    .text.*detect* .text.*f64*classify* .text.*flatten*as* .text.*format_finite*
    .text.*journal*path* .text.*journal*put* .text.*jucode*Out* .text.*jucode*Protocol*
    .text.*jucode*Then* .text.*jucode*command* .text.*jucode*mcp*impl* .text.*jucode*message*
    .text.*jucode*new* .text.*jucode*say* .text.*jucode*show_usage* .text.*jucode*turn_event*
    .text.*listener* .text.*mode*parse* .text.*new_uninit_slice* .text.*notify_all*
    .text.*option*alloc*str* .text.*option*into_iter* .text.*option*jucode* .text.*option*prompts*
    .text.*permit_mode* .text.*prompt_for_trust* .text.*replace_private* .text.*set_state*
    .text.*slice*strip_suffix* .text.*speaker* .text.*std*open* .text.*std*rename*
    .text.*str*treadle* .text.*sys*mutex* .text.*treadle*cli*serve* .text.*treadle*field*
    .text.*treadle*random* .text.*udivti3* .text.*wire*adopt* .text.*write_to_zmij_buffer*)
    /* For tools. */
    *(.text.*Arguments* .text.*Assessor* .text.*BTreeMap*insert* .text.*BorrowType* .text.*CString*
    .text.*Call*as* .text.*Dying* .text.*Ends* .text.*File*set_permissions* .text.*FileChange*
    .text.*Handle*Leaf* .text.*NodeType* .text.*Outcome*as* .text.*RangeInclusive*
    .text.*RegexBuilder* .text.*Serialize*Call* .text.*SplitAsciiWhitespace* .text.*Stdio*
    .text.*Stopper* .text.*StrSearcher* .text.*Supervised* .text.*Target* .text.*Tool*prepare*
    .text.*alloc*contains* .text.*alloc*get* .text.*and_then* .text.*answers_to* .text.*args*text*
    .text.*as*BufRead* .text.*assess*command* .text.*base*count* .text.*base*flag* .text.*base*tail*
    .text.*buffer*find* .text.*buffer_capacity_required* .text.*bufreader*with_capacity*
    .text.*bump* .text.*by_rename* .text.*ceil_char_boundary* .text.*change*current*
    .text.*change*put* .text.*check_hir_nesting* .text.*commit* .text.*complete_len*
    .text.*contains_key* .text.*continued* .text.*core*memchr* .text.*core*output*
    .text.*core*policy* .text.*core*process* .text.*core*regex_lite* .text.*core*tools*ls*
    .text.*core*u32* .text.*core*workspace*change* .text.*create_dir_all* .text.*decode_error_kind*
    .text.*doubt* .text.*drop_inner_table* .text.*engine*diff_of* .text.*extend_with*
    .text.*file_tool* .text.*fill_buf* .text.*first_part* .text.*grep* .text.*hashmap_random_keys*
    .text.*hir*concat* .text.*hir_char* .text.*http*cmp* .text.*http*path* .text.*impls*Serialize*
    .text.*is_meta_character* .text.*is_secret_file* .text.*iter*range* .text.*iterator*collect*
    .text.*journal*snapshot* .text.*jucode*name* .text.*keep_last* .text.*live_output*
    .text.*may_hide_option* .text.*message*bytes* .text.*mode_of* .text.*net_changes*
    .text.*new_leaf* .text.*new_uninit_in* .text.*nfa* .text.*offsetnz* .text.*on_call*
    .text.*on_tool* .text.*on_whole_command* .text.*only_reads* .text.*outcome_of* .text.*overwrite*
    .text.*owns* .text.*park* .text.*parse_escape* .text.*parse_inner* .text.*paths*expand*
    .text.*pikevm* .text.*pipe* .text.*policy*among* .text.*policy*apply* .text.*policy*clone*
    .text.*policy*descend* .text.*policy*eat* .text.*policy*escape* .text.*policy*host*
    .text.*policy*judge* .text.*policy*list* .text.*policy*path* .text.*policy*peek*
    .text.*policy*resolve* .text.*policy*script* .text.*policy*secrets* .text.*policy*take*
    .text.*policy*token* .text.*pool* .text.*programs* .text.*provider*arguments*
    .text.*provider*call* .text.*provider*call_id* .text.*ptr*Plan* .text.*ptr*fs*
    .text.*ptr*message* .text.*push_with_handle* .text.*quota_v1* .text.*readable* .text.*reap*
    .text.*result*engine* .text.*sandbox_required_by* .text.*saturating_add* .text.*scope*show*
    .text.*scoped* .text.*shrink_impl_runtime* .text.*signal_set* .text.*skip_blanks*
    .text.*slice_insert* .text.*sniff* .text.*staging_path* .text.*std*cleanup* .text.*std*consume*
    .text.*std*exit* .text.*std*pop* .text.*string*Extend* .text.*string*as* .text.*string*new*
    .text.*string*pop* .text.*strip_suffix* .text.*supervise*
    .text.*swar*match_header_value_vectored* .text.*sys*spawn* .text.*take_signal* .text.*tidy*
    .text.*tool_hooks* .text.*tools*Folded* .text.*tools*Listing* .text.*tools*Running*
    .text.*tools*count* .text.*tools*find* .text.*tools*flag* .text.*tools*label* .text.*tools*new*
    .text.*tools*parse* .text.*tools*push* .text.*tools*rewrite* .text.*tools*shell*
    .text.*tools*std* .text.*treadle*Context* .text.*treadle*Glob* .text.*treadle*buffers*
    .text.*treadle*gate* .text.*treadle*literal* .text.*try_reserve* .text.*uri*query*
    .text.*vec*buffer* .text.*vec*insert* .text.*wire*output* .text.*with_longer_ref*
    .text.*workspace*diff* .text.*workspace*document* .text.*workspace*documents*
    .text.*workspace*holds* .text.*workspace*matches* .text.*workspace*quoted*
    .text.*workspace*resolve* .text.*workspace*summary* .text.*wrap_copy* .text.*writable*)
    /* For TLS. */
    *(.text.*BuildHasher* .text.*CertificateDer* .text.*CertificatePayloadTls13*read*
    .text.*ChainOptions* .text.*ClientExtensions*as* .text.*ClientHelloDetails*
    .text.*ClientHelloPayload*encode* .text.*ClientSessionStore* .text.*DefaultHasher* .text.*Elem*
    .text.*ExpectEncryptedExtensions*as* .text.*HandshakeFlight*
    .text.*HandshakeMessagePayload*encode* .text.*HandshakePayload* .text.*KeyScheduleSuite*
    .text.*KeyShare* .text.*LengthPrefixedBuffer* .text.*ListLength* .text.*NameIterator*
    .text.*Nonce*new* .text.*Overlapping* .text.*PSSMetrics* .text.*PartialPath* .text.*PathIter*
    .text.*PayloadU16*codec* .text.*PayloadU8*read* .text.*PemIter* .text.*ProtocolVersion*
    .text.*PublicKeyOps* .text.*Seed* .text.*ServerCertDetails*into_owned*
    .text.*ServerExtensions*as*read* .text.*SessionId*codec* .text.*SharedSecret*
    .text.*SupportedEcPointFormats*encode* .text.*SupportedKxGroup* .text.*TlsConfig*
    .text.*TransportAdapter* .text.*TrustAnchor* .text.*Vec*usize* .text.*VerifiedPath*
    .text.*VerifyMessage* .text.*WebPkiSupportedAlgorithms* .text.*Zeroize* .text.*add_message*
    .text.*add_precomputed_w5* .text.*add_raw* .text.*aead*Algorithm* .text.*aead*Key*new*
    .text.*aead*aes*hw* .text.*aes_gcm*finish* .text.*aes_gcm*open* .text.*aes_gcm*seal*
    .text.*aes_gcm_init_256* .text.*aesni_ctr32_6x* .text.*aesni_ctr32_ghash_6x*
    .text.*alloc*Handle* .text.*alloc*encode* .text.*alloc*hash* .text.*big_endian_from_limbs*
    .text.*bit_string_with_no_unused_bits* .text.*bool*as* .text.*booth_recode*constprop*
    .text.*btree*push* .text.*build_config* .text.*certificates* .text.*check_aligned_handshake*
    .text.*check_eku* .text.*check_pre_encrypt_action* .text.*check_signed_chain_name_constraints*
    .text.*collect_used* .text.*collections*mem* .text.*complete_io* .text.*complete_prior_io*
    .text.*constant_time_is_zero_w* .text.*contains_any* .text.*convert*u8* .text.*copy_conditional*
    .text.*core*cause* .text.*core*handshake* .text.*core*hash_hs*
    .text.*correct_childrens_parent_links* .text.*cpu* .text.*crypto*convert* .text.*crypto*fips*
    .text.*crypto*update* .text.*current_time* .text.*days_in_feb* .text.*deframer* .text.*derive*
    .text.*elem_div_by_2* .text.*elem_mul* .text.*elem_mul_mont* .text.*elem_sqr_mont*
    .text.*elem_sub* .text.*emit_client_hello_for_retry* .text.*emit_fake_ccs* .text.*enums*msgs*
    .text.*expect_tag* .text.*expect_tag_and_get_value* .text.*find_cipher_suite*
    .text.*fork_finish* .text.*fragmenter* .text.*from_new_internal* .text.*get_encoding*
    .text.*getrandom* .text.*handle_new_ticket_tls13* .text.*hash*Output* .text.*hash*impls*
    .text.*hashbrown* .text.*hkdf* .text.*hmac*Context* .text.*hmac*new* .text.*hs*common_state*
    .text.*hybrid_component* .text.*insert_tls13_ticket* .text.*insertion_sort_shift_left*
    .text.*into_vec* .text.*kx_hint* .text.*lenient_certificate_serial_number*
    .text.*limbs_copy*constprop* .text.*limbs_minimal_bits* .text.*limbs_negative_odd*
    .text.*limbs_square_mont* .text.*limbs_zero* .text.*limited_cache* .text.*make_tls13_aad*
    .text.*mgf1* .text.*most_specific* .text.*move_to_slice* .text.*msgs*into_owned*
    .text.*msgs*message* .text.*mul_mont5_4x* .text.*nistz384_point_add*
    .text.*nistz384_point_double* .text.*nistz384_point_mul* .text.*nonnegative_integer*
    .text.*option*rustls* .text.*order_insensitive_extensions_in_random_order*
    .text.*p384_elem_inv_squared* .text.*p384_generate_private_key* .text.*p384_point_mul_base_impl*
    .text.*p384_point_select_w5* .text.*p384_public_from_private*
    .text.*parse_big_endian_and_pad_consttime* .text.*parse_big_endian_in_range_and_pad_consttime*
    .text.*parse_uncompressed_point* .text.*pem* .text.*perhaps_write_key_update*
    .text.*persist*new* .text.*pkcs1_encode* .text.*pop_front* .text.*process_alpn_protocol*
    .text.*process_cert_type_extension* .text.*process_msg* .text.*ptr*error*Error*
    .text.*public_modulus* .text.*put_u16* .text.*put_u64* .text.*queue_tls_message*
    .text.*read_char* .text.*read_given_char* .text.*read_ipv4_addr* .text.*record_layer*
    .text.*remove_tls12_session* .text.*ring*Inner* .text.*ring*KeyExchange* .text.*ring*digest*
    .text.*ring*fill* .text.*ring*hmac*sign* .text.*ring*tls13*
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
    .text.*rustls*Random* .text.*rustls*Reader* .text.*rustls*algorithm* .text.*rustls*impl*
    .text.*rustls*u16* .text.*rustls*verify*as* .text.*rustls*write*
    .text.*rustls_pki_types*ServerName* .text.*send_msg* .text.*send_plain_non_buffering*
    .text.*send_single_fragment* .text.*set_modified* .text.*sip* .text.*slice*cmp*
    .text.*slice*fold* .text.*std*collections* .text.*std*finish* .text.*subject_name*der*
    .text.*subtle* .text.*suite_b*ecdh* .text.*suite_b*private_key* .text.*supported_in_tls13*
    .text.*supports_version* .text.*take_handshake_message* .text.*take_received_plaintext*
    .text.*take_tls13_ticket* .text.*tls13*ExpectCertificate*as* .text.*tls13*ExpectFinished*as*
    .text.*tls13*ExpectTraffic*common_state* .text.*to_digit* .text.*try_from_str* .text.*u16*as*
    .text.*u24*read* .text.*u32*read* .text.*u8*rustls* .text.*u8*webpki* .text.*uncompressed_point*
    .text.*untrusted*read_byte* .text.*used_extensions_in_encoding_order* .text.*validate*
    .text.*vecbuf* .text.*verify_affine_point_is_on_the_curve_scaled* .text.*verify_signature*
    .text.*verify_signed_data* .text.*verify_tls13_signature* .text.*wants_read*
    .text.*webpki*Error*clone* .text.*webpki*Extension* .text.*webpki*cert*Cert* .text.*webpki*rank*
    .text.*webpki*rustls_pki_types* .text.*webpki*supported_verify_schemes*
    .text.*webpki*verify_server_cert* .text.*will_log* .text.*with_capacity* .text.*write_usize*)
  }
} INSERT BEFORE .text;
