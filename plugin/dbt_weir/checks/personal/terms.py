"""The terms that name personal data. A term's words are joined by `_`, in the singular, with no abbreviation."""

from enum import IntEnum

from dbt_weir.checks.personal.vocabulary import word_set


class Needs(IntEnum):
    """How much must be known about whose value it is, before a term counts as personal."""

    # Only people have one: a birth date.
    NOTHING = 0
    # It is a person's unless it is known to be an organisation's or a system's: an email address.
    NO_OTHER_OWNER = 1
    # The same, and a trading partner's does not count either: a street.
    NO_BUSINESS = 2
    # The rows must have to do with people, as orders and sessions do: a city.
    ROWS_ABOUT_PEOPLE = 3
    # It must be said to be a person's, by its table or by its own name: a name.
    A_PERSON = 4


# For each class of personal data, its terms under each of the needs above, in their order and divided by `|`.
_TERMS = {
    "name": """
        first_name last_name middle_name given_name family_name maiden_name surname forename birth_name middle_initial
        name_first name_last name_middle name_given name_family patronymic christian_name married_name cardholder
        card_holder name_on_card account_holder next_of_kin emergency_contact contact_person real_name other_name
        second_name father_name mother_name spouse_name next_kin kin_name guardian_name maiden name_maiden former_name
        chosen_name holder_name sur_name fore_name second_last_name paternal_name maternal_name husband_name wife_name
        legal_first_name cardholder_name actual_name share_holder_name data_subject_name deceased_name name_on_account
        signator | | full_name preferred_name attention deliver_to from_name to_name addressee nickname attention_to |
        pseudonym pseudo | name display_name legal_name alias initial known_as common_name sort_name aka formatted_name
        pen_name stage_name native_name print_name signature_name alternate_name pronunciation author_list sortable_name
        mi name_in_character banking_name pronounceable_name greeting_name
    """,
    "username": """
        | username user_name login_name screen_name user_login logon_name user_principal_name gamertag skype icq msn
        jabber xmpp messenger yahoo whatsapp wechat orcid sam_account_name login_user user_handle twitter_handle open_id
        union_id weixin alipay mastodon apple_id ldap_uid ldap_dn steam_id slack_handle github_handle facebook_uid |
        twitter facebook linkedin instagram telegram discord gravatar social_media tiktok snapchat viber pinterest
        bluesky weibo qq xing google_plus lastfm viadeo yim msnm jid | login login_id account_login provider_user_id |
        handle logon github website web web_site homepage home_page blog web_page im social google profile_url url
        youtube vimeo flickr tumblr reddit slack gitlab personal_page distinguished_name profile_link identity_url
        federation_identifier google_id google_oauth_id github_id gitlab_id microsoft_id oauth_id oauth_uid auth_uid
        mention_name social_link portfolio_url portfolio callsign call_sign netid upn sso_id saml_name_id vanity_url
        keybase webfinger slug telegram_chat_id aim
    """,
    "photo": """
        selfie headshot mugshot profile_picture profile_photo profile_image face_image face_photo | | avatar biography
        about_me curriculum_vitae vcard self_introduction user_face | | photo picture image portrait signature bio about
        resume cv thumbnail specimen_signature icon introduction digital_signature profile_text cover_photo cover_image
        tagline
    """,
    "email": """
        | email mail_address mail_from mail_to reply_to from_address to_address cc_address cc_list sent_from sent_to bcc
        sender_address recipient_address mail_recipient mail_sender email_recipient | | cc | mail
    """,
    "phone": """
        | phone fax msisdn pager landline cellular mobile_number cell_number contact_number caller_id sms_number
        home_number work_number caller_number from_number to_number recipient_number sender_number callee
        emergency_number work_mobile mobile_phone whatsapp_number dialed_number called_number calling_number beeper
        contact_cell cp_number | | mobile number_from number_to | cell extension gsm sms office_number direct_line
        phone_land contact_information contact_detail contact_info
    """,
    "address": """
        home_address residential_address permanent_address residence_address home_town domicile_address | | address
        street house_number po_box post_office_box postbox care_of apartment address_line street_name street_number
        building_number flat_number door_number address_complement street_type | city town postcode postal_code zip
        zip_code postal pin_code suburb village county neighborhood district province country locality municipality
        address_state state_province state_or_province hometown barangay landmark mail_code eircode township parish
        borough commune prefecture canton subdistrict taluk tehsil postal_town census_tract post_code post_town
        post_office address_zone zip_plus county_code subdivision thoroughfare premise uprn administrative_area
        permanent_add present_add lsoa msoa | state region location residence domicile territory suite floor building
        house flat ward area subregion road plot zone unit_number house_name avenue native_place street_line lga
    """,
    "location": """
        | | | latitude longitude coordinate geolocation gps geohash geo_point geo_code latitude_longitude geo_location
        geo_position geo_coordinate easting northing location_latitude location_longitude location_coordinate what_word
        longitude_latitude coordinate_long grid_reference |
    """,
    "national_id": """
        ssn social_security national_id national_identity national_identification national_identifier national_insurance
        nino passport driver_license driving_license identity_card identity_number identity_document id_proof
        proof_of_identity id_card personal_id_number aadhaar aadhar cpf curp dni nie nic nric bsn pesel personnummer
        codice_fiscale cnic itin visa_number work_permit residence_permit government_id personal_number social_insurance
        citizen_id tax_file_number national_number national_code national_register national_registration
        resident_registration residence_card birth_certificate green_card alien_number alien_registration voter_card
        voter_number ration_card pan_card pan_number driving_permit social_number id_document_number identity_code
        personal_code personal_identity personal_identification cedula ppsn ahv nir bvn nin snils emirates_id iqama
        ni_number nid_number teacher_reference_number police_national_computer prison_number prisoner_number
        offender_number birth_registration_number health_insurance_number national_health_number nino_number
        state_id_number military_id visa_id curp_number id_card_number | | license_plate number_plate plate_number
        vehicle_registration registration_plate | tax_id tax_number taxpayer_id tax_identification tax_identifier vin
        tax_reference car_number car_plate vehicle_number uan pf_number esi_number epf_number nssf nhif sss_number
        philhealth pagibig gsis hdmf tin_number trn id_number license_number state_license_number | tin sin ss nss nif
        rut rfc pan license identification identification_number legal_identifier tax_code fiscal_code document_number
        vat_number vat_id plate medicare medicaid vat visa dea npi permit_number professional_id upin inn ein utr siret
        siren nid brn cns pnc hin ohip ird tfn nrc cin cnp rg cuil cuit ruc nit nik npwp ktp oib amka afm tckn ni
        tax_registration_number voter_id
    """,
    "personal_number": """
        medical_record_number mrn nhs_number medicare_number medicaid_number medicare_id medicaid_id mbi hicn
        medicare_beneficiary_identifier patient_identifier employee_number staff_number student_number patient_number
        payroll_number personnel_number pension_number badge_number matriculation_number membership_number member_number
        insurance_number loyalty_number frequent_flyer_number employee_code library_card insurance_id subscriber_number
        health_card health_number hospital_number chart_number patient_code student_code staff_code member_code
        personnel_code worker_number worker_code matricule roll_number loyalty_card insured_number provident_fund
        payroll_file_number | | | policy_number admission_number enrollment_number enrolment_number subscriber_id
        payroll_id | barcode badge rfid registration_number client_number file_number record_number external_identifier
        other_id alternate_id work_id card_id badge_id uln lrn usn index_number employee_ref customer_number
    """,
    "birth_date": """
        birth birth_date date_of_birth birthday born birth_year year_of_birth birth_month month_of_birth birth_day
        day_of_birth birth_datetime birth_time place_of_birth birth_place country_of_birth city_of_birth birth_country
        birth_city birth_state region_of_birth born_on born_at death_date date_of_death death_datetime deceased_date
        date_deceased decease_date date_of_decease deceased_datetime died_on birth_town birth_location dead_date died_at
        deceased_at deceased_on deceased_time death_time time_of_death place_of_death year_of_death death_year
        estimated_birth expected_birth date_of_dead death_month month_of_death | | | age age_group age_band age_range
        age_year |
    """,
    "demographic": """
        marital marital_status civil_status gender_identity pronoun mother_tongue sex_at_birth birth_sex
        country_of_citizenship date_of_marriage marriage_date wedding_date wedding_anniversary family_situation wedlock
        transgender relationship_status residency_status civility | | gender sex nationality citizenship veteran
        military_status immigration refugee migrant homeless asylum | free_school_meal work_authorization right_to_work
        married divorced widowed | single_parent citizen filing_status anniversary
    """,
    "special_category": """
        sexual_orientation sexuality political_affiliation political_party political_opinion political_view
        union_membership trade_union criminal_record criminal_history biometric face_encoding face_embedding iris_scan
        voiceprint dna genotype sex_life arrest_record thumbprint palm_print retina_scan face_template
        fingerprint_template politic place_of_worship sexual_identity | | ethnicity ethnic ethnic_group ethnic_origin
        religion religious_affiliation caste hispanic latino indigenous aboriginal racial ancestry ethnoracial | race
        conviction offence offense felony tribe baptism faith | fingerprint denomination church
    """,
    "health": """
        blood_type blood_group blood_pressure medical_history medical_condition health_insurance health_status
        health_condition cause_of_death chief_complaint family_history mental_health hiv pregnant pregnancy smoker
        systolic diastolic bmi body_mass_index heart_rate respiratory_rate oxygen_saturation spo pulse_rate
        reason_for_visit visit_reason anamnesis menstrual_period dietary_restriction gestation gestational_age
        medical_note clinical_note blood_sugar blood_glucose rhesus rh_factor death_cause death_reason deceased_reason
        body_temperature body_weight body_fat birth_weight head_circumference waist_circumference pulse_oximetry
        peak_flow viral_load apgar gravida gravidity lmp breastfeeding miscarriage present_illness presenting_complaint
        review_of_system physical_exam surgical_history social_history progress_note discharge_summary nursing_note
        doctor_note soap_note health_problem health_issue health_note medical_problem medical_issue medical_alert
        special_need special_diet sick_note substance_use substance_abuse chronic_condition heart_attack
        myocardial_infarction kidney_disease heart_disease heart_failure risk_of_suicide self_harm congenital
        physically_disabled permanently_disabled totally_disabled medical_information medical_detail dietary_requirement
        dietary_need dietary_preference diagnostic_code hospitalized death_note date_of_diagnosis
        special_educational_need sickle_cell last_menstruation medical_exam | | diagnosis allergy disability smoking
        tobacco symptom prognosis allergen allergic impairment wheelchair | medication prescription drug disease illness
        injury icd vaccine vaccination immunization lab_result alcohol surgery comorbidity diabetes hypertension asthma
        cancer obesity depression cholesterol glucose hemoglobin pulse dosage treatment_plan care_plan dose therapy drg
        atc ndc hcpcs cpt snomed loinc rxnorm handicap medical anemia arthritis epilepsy hepatitis tuberculosis malaria
        covid dementia autism anxiety copd tumor creatinine triglyceride bilirubin platelet hematocrit insulin
        antibiotic contraception chemotherapy dialysis transfusion biopsy ultrasound pathology radiology posology
        regimen cvx dsm icpc test_result symptomatic diagnosed angina dietary hdl ldl vaccinated medical_examination
        dictation | height weight eye_color hair_color deceased health insurance blood diet hair eye stroke habit
        phenotype iep
    """,
    "iban": "| iban | | |",
    "bank_account": """
        | bank_account bank_account_number routing_number sort_code bban clabe beneficiary_account paypal bank_number
        account_iban transit_number bsb ifsc upi_id bank_routing bank_account_name building_society_account mobile_money
        | | account_number bic swift rib aba wallet_address bank_code bank_branch bank_information bank_detail bank_info
        account_title | bank
    """,
    "card": """
        card_number credit_card debit_card cvv cvc cc_number card_last last_four card_expiry card_expiration cc_expiry
        cc_expiration cc_expire card_security_code last_digit card_verification masked_pan card_fingerprint cc_last
        cc_owner card_owner card_name card_expire card_pin card_token card_cvv card_bin card_digit card_mask cc_name
        card_month card_year card_start_month card_start_year | | | expiry_month expire_month expire_year expiry_year
        expiration_month expiration_year card_iin mask_number card_code first_six |
    """,
    "income": """
        credit_score fico net_worth household_income take_home_pay taxable_income gross_income family_income | | salary
        wage net_pay gross_pay base_pay basic_pay annual_income monthly_pay annual_pay hourly_pay source_of_income
        yearly_income monthly_income remuneration stipend overtime_pay total_pay overtime_amount maternity_pay
        paternity_pay sick_pay holiday_pay ytd_gross ytd_net gross_earning net_earning | pay_rate compensation
        labor_cost hourly_cost | bonus hourly_rate earning pay credit_rating pension allowance daily_rate ctc gross
        basic monthly_rate rate_per_hour salary_hour income
    """,
    "credential": """
        security_question security_answer secret_question secret_answer password_question password_answer password_hint
        recovery_code backup_code reset_token remember_token verify_token confirmation_token unlock_token totp two_fa
        otp_secret mfa_secret two_factor_secret activation_key activation_code verification_token login_key login_token
        security_token reset_key reset_code reset_hash remember_me_token remember_hash invitation_token invite_token
        magic_link recovery_key recovery_token scratch_code seed_phrase otp_seed otp_key two_factor_code two_factor_key
        mfa_key activation_token activation_hash confirmation_hash password_reset_id otp_persistence_seed auth_challenge
        otp_challenge reset_digest remember_digest activation_digest verification_digest confirmation_digest
        invitation_key single_use_code email_change_token memorable_word two_factor_backup token_for_password_reset
        invite_key invite_hash remember_key remember_me_serial one_time_password confirm_email_token | | password
        passphrase passcode salt otp session_token session_key session_hash session_cookie pass_hash pass_phrase | token
        api_key secret private_key secret_key access_key verification_code credential session_id ssh_key gpg_key pgp_key
        auth_key public_key openid auth_code authorization_code confirm_key confirmation_key confirmation_code
        verification_key validation_key validation_code unsubscribe_key secure_key jwt jti access_code
        digital_certificate credential_id id_token webpush_subscription push_subscription auth_hash security_hash
        gateway_token webauthn_id security_stamp invitation_code feed_key | pin pass
    """,
    "ip_address": """
        | ip ip_address remote_address client_address remote_host forwarded_for ip_opt | | host_address | hostname
        last_host
    """,
    "device": """
        imei imsi idfa idfv gaid aaid advertising_id android_id user_agent device_fingerprint browser_fingerprint
        device_token push_token fcm_token udid cookie_id iccid meid apns_token oaid visitor_cookie domain_user_id
        network_user_id visit_token visitor_token ad_tracking_id ifa | mac_address browser_agent | | device_id
        device_identifier cookie anonymous_id pseudo_id gclid fbclid device_uuid visitor_id mac device_serial device_uid
        device_key hardware_id browser_id ga_client_id device_info device_information cookie_uuid login_device
        browser_guid | last_agent
    """,
}

TERMS = {
    tuple(term.split("_")): (pii_class, Needs(needs))
    for pii_class, text in _TERMS.items()
    for needs, terms in enumerate(text.split("|"))
    for term in terms.split()
}
# A code, a flag or a description of one of these says as much as the value does: `gender_id`, `is_pregnant`.
TRAITS = frozenset({"demographic", "special_category", "health"})
# These are health facts only in a table of patients' care.
CLINICAL = word_set("""
    condition procedure observation result treatment problem complaint finding reaction temperature height weight
    saturation respiration assessment specimen severity complication operation intolerance pain indication impression
    subjective objective interpretation abnormal waist circumference oxygen urine stool refill strength vital exam
""")
# The leak of one of these does the most harm, so reports list them first.
GRAVEST = frozenset({"special_category", "health", "national_id", "credential", "card", "iban", "bank_account"})
